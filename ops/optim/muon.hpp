#pragma once

#include <vector>

#include "engine/parameters.hpp"
#include "ops/kernels/multiply.hpp"

namespace deepnet {

/// Whether Muon moves the tensor, and not Adam: it takes the matrices, other than the tables of words.
inline bool is_for_muon(const TensorInfo& tensor) {
  return tensor.shape.rank() == 2 && !tensor.is_vector() && !tensor.is_table();
}

/// Adds clip·gradient to a matrix's momentum, and returns the direction to move against, which lies in
/// `scratch`. That is the Nesterov momentum with its singular values brought near 1, scaled to the RMS of an
/// Adam step.
template <Real T>
const T* muon_direction(View<const T> gradient, T clip, T* momentum, Products products,
                        std::vector<T>& scratch);

}  // namespace deepnet
