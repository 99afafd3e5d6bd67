// What a tensor does along its axes. NumPy itself reads an index, so that it means what it does there.

#include "ops/elementary.hpp"
#include "tools/python/autograd/tensor.hpp"

namespace deepnet::python {
namespace {

/// One axis or several. None stands for all.
using Axes = std::optional<std::variant<int, std::vector<int>>>;

nb::module_ numpy() { return nb::module_::import_("numpy"); }

/// An array of x's shape that holds each element's position.
nb::object positions_in(const Tensor& x) {
  return numpy().attr("arange")(x.shape().size()).attr("reshape")(to_tuple(x.shape()));
}

/// The elements at `positions`, which NumPy has picked out of positions_in(x).
Tensor gathered(const Tensor& x, nb::handle positions) {
  const nb::object array = numpy().attr("array")(positions, "dtype"_a = "int64", "order"_a = "C");
  const Shape shape = shape_from(nb::cast<std::vector<Index>>(array.attr("shape")));
  const auto dense = nb::cast<nb::ndarray<const Index, nb::c_contig>>(array);
  const std::span<const Index> from(dense.data(), shape.size());
  return apply(x, [&](auto var) { return gather(var, from, shape); });
}

Tensor indexed(const Tensor& x, nb::handle key) { return gathered(x, positions_in(x)[key]); }

/// reduce(var, axis) keeps its axis, with length 1. Several axes are first moved to the end and made one.
template <typename Reduce>
Tensor reduced(const Tensor& x, const Axes& axes, bool keep, Reduce reduce) {
  const Shape shape = x.shape();
  std::vector<int> chosen;
  if (axes)
    chosen = axes->index() == 0 ? std::vector{std::get<int>(*axes)} : std::get<std::vector<int>>(*axes);
  for (int axis = 0; !axes && axis < shape.rank(); ++axis) chosen.push_back(axis);
  for (int& axis : chosen) {
    require(axis >= -shape.rank() && axis < shape.rank(), "{} has no axis {}", shape, axis);
    axis = (axis + shape.rank()) % shape.rank();
  }
  Shape result;
  std::vector<int> order;
  Index rest = 1;
  Index count = 1;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto times = std::ranges::count(chosen, axis);
    require(times <= 1, "axis {} is named twice", axis);
    (times == 1 ? count : rest) *= shape[axis];
    if (times == 0) order.push_back(axis);
    if (times == 0 || keep) result.append(times == 0 ? shape[axis] : 1);
  }
  const auto shaped = [&](auto var) { return var.shape() == result ? var : reshape(var, result); };
  if (chosen.size() == 1) return apply(x, [&](auto var) { return shaped(reduce(var, chosen.front())); });
  order.insert(order.end(), chosen.begin(), chosen.end());
  const Tensor moved =
      std::ranges::is_sorted(order) ? x : gathered(x, positions_in(x).attr("transpose")(order));
  return apply(moved, [&](auto var) { return shaped(reduce(reshape(var, {rest, count}), 1)); });
}

Tensor reshaped(const Tensor& x, std::vector<Index> extents) {
  if (const auto open = std::ranges::find(extents, -1); open != extents.end()) {
    *open = 1;
    *open = x.shape().size() / std::max<Index>(shape_from(extents).size(), 1);
  }
  const Shape shape = shape_from(extents);
  return apply(x, [&](auto var) { return reshape(var, shape); });
}

/// op acts along the last axis.
template <typename Op>
Tensor along(const Tensor& x, int axis, Op op) {
  return apply(
      x, [=](auto var) { return axis == -1 ? op(var) : transpose(op(transpose(var, axis, -1)), axis, -1); });
}

Tensor cross_entropy(const Tensor& logits, nb::handle targets) {
  const Shape shape = logits.shape();
  const nb::object classes = numpy().attr("asarray")(numbers_in(targets));
  const std::optional<Array<double>> given = from_numpy<double>(classes);
  Shape wanted;
  for (int axis = 0; axis + 1 < shape.rank(); ++axis) wanted.append(shape[axis]);
  require<UsageError>(given && shape.rank() > 0 && given->shape == wanted,
                      "cross_entropy: logits of {} need classes of {}", shape, wanted);
  std::vector<Index> positions;
  for (const double target : given->values) {
    require<UsageError>(
        target >= 0 && target < static_cast<double>(shape.cols()) && target == std::floor(target),
        "cross_entropy: the classes are 0 to {}, and {} is none", shape.cols() - 1, target);
    positions.push_back(length(positions) * shape.cols() + static_cast<Index>(target));
  }
  return apply(logits, [&](auto var) { return -mean(gather(log_softmax(var), positions, wanted)); });
}

void bind_reductions(nb::class_<Tensor>& tensor) {
  const auto def = [&](const char* name, bool usually_keeps, auto reduce, const char* doc) {
    const auto method = [=](const Tensor& x, const Axes& axis, std::optional<bool> keepdims) {
      return reduced(x, axis, keepdims.value_or(usually_keeps && axis), reduce);
    };
    tensor.def(name, method, "axis"_a = nb::none(), "keepdims"_a = nb::none(), doc);
  };
  def(
      "sum", true, [](auto x, int axis) { return sum(x, axis); },
      "The sum of all elements, or along axes, which stay with length 1 unless keepdims is False.");
  def(
      "mean", true, [](auto x, int axis) { return mean(x, axis); },
      "The mean of all elements, or along axes, which stay with length 1 unless keepdims is False.");
  def(
      "max", false, [](auto x, int axis) { return max(x, axis); },
      "The largest element, or those along axes, which go unless keepdims is True. Equal ones share the "
      "gradient.");
  def(
      "min", false, [](auto x, int axis) { return -max(-x, axis); }, "The same for the smallest.");
}

}  // namespace

void bind_axes(nb::class_<Tensor>& tensor) {
  bind_reductions(tensor);
  const auto transposed = [](const Tensor& x, int first, int second) {
    return apply(x, [=](auto var) { return transpose(var, first, second); });
  };
  const auto sliced = [](const Tensor& x, int axis, Index start, Index count) {
    return apply(x, [=](auto var) { return slice(var, axis, start, count); });
  };
  const auto joined = [](const Tensor& x, const Tensor& other, int axis) {
    return apply(x, other, [=](auto a, auto b) { return concatenate(a, b, axis); });
  };
  const auto length_of = [](const Tensor& x) {
    if (x.shape().rank() == 0) throw nb::type_error("a tensor with no axes has no length");
    return x.shape()[0];
  };
  const auto each_of = [=](const Tensor& x) {
    nb::list parts;
    for (Index i = 0; i < length_of(x); ++i) parts.append(indexed(x, nb::int_(i)));
    return nb::typed<nb::iterator, Tensor>(nb::iter(parts));
  };
  tensor.def("__getitem__", indexed, "key"_a.none())
      .def("__len__", length_of)
      .def("__iter__", each_of)
      .def_prop_ro(
          "T", [](const Tensor& x) { return gathered(x, positions_in(x).attr("T")); },
          "With the axes in reverse order.")
      .def("reshape", reshaped, "shape"_a, "The same elements in another shape. One length may be -1.")
      .def(
          "reshape",
          [](const Tensor& x, const nb::args& extents) {
            return reshaped(x, nb::cast<std::vector<Index>>(extents));
          },
          nb::sig("def reshape(self, *shape: int) -> Tensor"))
      .def("transpose", transposed, "first"_a = -2, "second"_a = -1, "Swaps two axes.")
      .def("slice", sliced, "axis"_a, "start"_a, "count"_a, "`count` entries of `axis`, from `start`.")
      .def("concatenate", joined, "other"_a, "axis"_a, "This tensor followed by `other` along `axis`.")
      .def(
          "softmax",
          [](const Tensor& x, int axis) { return along(x, axis, [](auto var) { return softmax(var); }); },
          "axis"_a = -1, "The softmax along an axis.")
      .def(
          "log_softmax",
          [](const Tensor& x, int axis) { return along(x, axis, [](auto var) { return log_softmax(var); }); },
          "axis"_a = -1, "The logarithm of the softmax along an axis.")
      .def("cross_entropy", cross_entropy, "targets"_a,
           "The mean of -log softmax at each row's class. The classes are along the last axis.");
}

}  // namespace deepnet::python
