#pragma once

// What the files of the module deepnet._core share. The package in src/ is its only user.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "engine/tensor.hpp"

namespace deepnet::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Ends interrupted work that has nothing to save.
struct Abandoned {};

void bind_calls(nb::module_& module);
void bind_models(nb::module_& module);
void bind_loaded_model(nb::module_& module);
void bind_trainer(nb::module_& module);
void bind_torch(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_sublayer(nb::module_& module);

/// Any object. Its type tells the stubs that it is an array.
class NumpyArray : public nb::object {
  NB_OBJECT_DEFAULT(NumpyArray, object, "numpy.typing.NDArray[typing.Any]", is_object)
  static bool is_object(nb::handle /*any*/) { return true; }
};

/// A copy, as a NumPy array.
template <Real T>
NumpyArray to_numpy(View<const T> values);

template <Real T>
struct Array {
  Shape shape;
  std::vector<T> values;
};
/// A copy of a number, a list or an array. Nothing if it holds other than real numbers.
template <Real T>
std::optional<Array<T>> from_numpy(nb::handle object);

Shape shape_from(const std::vector<Index>& extents);
nb::typed<nb::tuple, int, nb::ellipsis> to_tuple(const Shape& shape);

}  // namespace deepnet::python
