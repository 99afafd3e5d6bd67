#include "tools/python/binding.hpp"

namespace deepnet::python {
namespace {

template <Real T>
constexpr const char* kDtype = std::is_same_v<T, float> ? "float32" : "float64";

}  // namespace

template <Real T>
NumpyArray to_numpy(View<const T> values) {
  nb::object array = nb::module_::import_("numpy").attr("empty")(to_tuple(values.shape()), kDtype<T>);
  std::ranges::copy(values, nb::cast<nb::ndarray<T>>(array).data());
  return nb::borrow<NumpyArray>(array);
}

template <Real T>
std::optional<Array<T>> from_numpy(nb::handle object) {
  const nb::object given = nb::module_::import_("numpy").attr("asarray")(object);
  const auto kind = nb::cast<std::string>(given.attr("dtype").attr("kind"));
  if (kind != "f" && kind != "i" && kind != "u" && kind != "b") return std::nullopt;
  const Shape shape = shape_from(nb::cast<std::vector<Index>>(given.attr("shape")));
  const auto dense = nb::cast<nb::ndarray<const T, nb::c_contig>>(given.attr("astype")(kDtype<T>, "C"));
  return Array<T>{shape, {dense.data(), dense.data() + shape.size()}};
}

Shape shape_from(const std::vector<Index>& extents) {
  Shape shape;
  for (const Index extent : extents) shape.append(extent);
  return shape;
}

nb::typed<nb::tuple, int, nb::ellipsis> to_tuple(const Shape& shape) {
  nb::list extents;
  for (int axis = 0; axis < shape.rank(); ++axis) extents.append(shape[axis]);
  return nb::tuple(extents);
}

template NumpyArray to_numpy(View<const float>);
template NumpyArray to_numpy(View<const double>);
template std::optional<Array<float>> from_numpy(nb::handle);
template std::optional<Array<double>> from_numpy(nb::handle);

}  // namespace deepnet::python
