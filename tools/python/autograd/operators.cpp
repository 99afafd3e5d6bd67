// The arithmetic of tensors. In a scheme, the sum of the stream and f's branch is only noted: see Tensor.
#include "ops/elementary.hpp"
#include "ops/fused.hpp"
#include "tools/python/autograd/tensor.hpp"

namespace deepnet::python {
namespace {

bool holds_tensor(nb::handle object) {
  if (!nb::isinstance<nb::list>(object) && !nb::isinstance<nb::tuple>(object))
    return nb::isinstance<Tensor>(object);
  for (const nb::handle item : object) {
    if (holds_tensor(item)) return true;
  }
  return false;
}

/// A number or an array, on the tape of `beside`. Nothing for any other object.
std::optional<Tensor> operand(nb::handle object, const Tensor& beside) {
  if (nb::isinstance<Tensor>(object)) return nb::cast<Tensor>(object);
  if (holds_tensor(object))
    throw nb::type_error(
        "a list of tensors would lose their gradients; join them with concatenate, or use their .value");
  const std::optional<Array<double>> array = from_numpy<double>(object);
  if (!array) return std::nullopt;
  beside.owner->check();
  const auto put = [&]<Real T>(Var<T> var) -> AnyVar {
    const Var<T> constant = var.tape().make("constant", array->shape);
    std::ranges::transform(array->values, constant.value().begin(),
                           [](double x) { return static_cast<T>(x); });
    return constant;
  };
  return Tensor{.owner = beside.owner, .term = {std::visit(put, beside.term.var)}};
}

/// factor·x, only noted. Nothing unless x is as large as a scheme's stream.
std::optional<Tensor> noted_product(const Tensor& x, double factor) {
  if (!is_stream_shaped(x)) return std::nullopt;
  Tensor scaled = x;
  scaled.term.scale *= factor;
  if (scaled.branch) scaled.branch->scale *= factor;
  return scaled;
}

Tensor plain_sum(const Tensor& a, const Tensor& b) {
  return apply(a, b, [](auto x, auto y) { return x + y; });
}

/// Adds `other` to the skip or to the branch of a noted sum, so that the order of the terms does not matter.
/// Nothing if that would change their shape.
std::optional<Tensor> added_to_sum(const Tensor& sum, const Tensor& other) {
  Tensor result = sum;
  const auto add_to = [&](Term& part, const Term& term) {
    const Tensor total = plain_sum({.owner = sum.owner, .term = part}, {.owner = sum.owner, .term = term});
    part = total.term;
    return is_stream_shaped(total);
  };
  if (!add_to(other.from_f ? *result.branch : result.term, other.term)) return std::nullopt;
  if (other.branch) add_to(*result.branch, *other.branch);
  return result;
}

/// a + b, only noted. Nothing unless it adds f's branch to the stream, or adds to such a sum.
std::optional<Tensor> noted_sum(const Tensor& a, const Tensor& b) {
  require_same_owner(a, b);
  if (a.branch || b.branch) return a.branch ? added_to_sum(a, b) : added_to_sum(b, a);
  if (a.from_f == b.from_f || !is_stream_shaped(a) || !is_stream_shaped(b)) return std::nullopt;
  return Tensor{.owner = a.owner, .term = (a.from_f ? b : a).term, .branch = (a.from_f ? a : b).term};
}

Tensor add(const Tensor& a, const Tensor& b) {
  const std::optional<Tensor> noted = noted_sum(a, b);
  return noted ? *noted : plain_sum(a, b);
}

Tensor negate(const Tensor& a) {
  if (std::optional<Tensor> noted = noted_product(a, -1)) return *noted;
  return apply(a, [](auto x) { return -x; });
}

Tensor subtract(const Tensor& a, const Tensor& b) {
  return in_scheme(a) ? add(a, negate(b)) : apply(a, b, [](auto x, auto y) { return x - y; });
}

Tensor multiply(const Tensor& a, const Tensor& b) {
  // A gain on the stream has an op of its own, which is much faster than broadcasting.
  const auto is_gain = [](const Tensor& gain, const Tensor& x) {
    return is_stream_shaped(x) && (gain.shape() == Shape{1} || gain.shape() == Shape{x.shape().cols()});
  };
  const auto times_gain = [](auto x, auto gain) { return scale(x, gain); };
  if (is_gain(b, a)) return apply(a, b, times_gain);
  if (is_gain(a, b)) return apply(b, a, times_gain);
  return apply(a, b, [](auto x, auto y) { return x * y; });
}

Tensor divide(const Tensor& a, const Tensor& b) {
  return apply(a, b, [](auto x, auto y) { return x / y; });
}

Tensor power(const Tensor& a, const Tensor& b) {
  return apply(a, b, [](auto x, auto y) { return pow(x, y); });
}

/// As in NumPy, a vector is a row on the left and a column on the right, and that axis is then dropped.
Tensor matrix_product(const Tensor& a, const Tensor& b) {
  return apply(a, b, [](auto x, auto y) {
    const bool is_row = x.shape().rank() == 1;
    const bool is_column = y.shape().rank() == 1;
    if (!is_row && !is_column) return matmul(x, y);
    const auto product =
        matmul(is_row ? reshape(x, {1, x.size()}) : x, is_column ? reshape(y, {y.size(), 1}) : y);
    const int rank = product.shape().rank();
    Shape shape;
    for (int axis = 0; axis < rank; ++axis) {
      if (!(is_row && axis == rank - 2) && !(is_column && axis == rank - 1))
        shape.append(product.shape()[axis]);
    }
    return reshape(product, shape);
  });
}

enum class Side { left, right };

/// Python's operator, with the Tensor on that side of `other`.
template <Tensor (*op)(const Tensor&, const Tensor&), Side side>
nb::typed<nb::object, Tensor> binary(const Tensor& x, nb::handle other) {
  const bool scales = op == multiply || (op == divide && side == Side::left);
  if (scales && (PyFloat_Check(other.ptr()) || PyLong_Check(other.ptr()))) {
    const auto number = static_cast<double>(nb::float_(other));
    if (std::optional<Tensor> noted = noted_product(x, op == divide ? 1 / number : number))
      return nb::cast(*noted);
  }
  const std::optional<Tensor> y = operand(other, x);
  if (!y) return nb::not_implemented();
  return nb::cast(side == Side::left ? op(x, *y) : op(*y, x));
}

}  // namespace

void bind_operators(nb::class_<Tensor>& tensor) {
  tensor.attr("__array_ufunc__") = nb::none();  // so that NumPy leaves array * tensor to us
  tensor.def("__add__", binary<add, Side::left>)
      .def("__radd__", binary<add, Side::right>)
      .def("__sub__", binary<subtract, Side::left>)
      .def("__rsub__", binary<subtract, Side::right>)
      .def("__mul__", binary<multiply, Side::left>)
      .def("__rmul__", binary<multiply, Side::right>)
      .def("__truediv__", binary<divide, Side::left>)
      .def("__rtruediv__", binary<divide, Side::right>)
      .def("__matmul__", binary<matrix_product, Side::left>)
      .def("__rmatmul__", binary<matrix_product, Side::right>)
      .def("__pow__", binary<power, Side::left>)
      .def("__rpow__", binary<power, Side::right>)
      .def("__neg__", negate)
      .def("__pos__", [](const Tensor& x) { return x; });
  // A comparison has no gradient, so it gives NumPy's booleans.
  for (const char* name : {"__lt__", "__le__", "__gt__", "__ge__", "__eq__", "__ne__"})
    tensor.def(
        name,
        [name](const Tensor& x, nb::handle other) {
          return nb::borrow<NumpyArray>(value_of(x).attr(name)(numbers_in(other)));
        },
        "other"_a.none());
  tensor.def("__hash__", [](nb::handle x) { return std::hash<const void*>()(x.ptr()) >> 4; });
}

}  // namespace deepnet::python
