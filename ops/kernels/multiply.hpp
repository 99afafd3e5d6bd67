#pragma once

#include <string>

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// The matrix product that ops call: OpenBLAS or the tile kernel, whichever is faster at this shape.
/// A large one is cut into blocks for idle threads. The choice and the blocks depend on the shape alone.
template <Real T>
void multiply(const Product<T>& product);

/// The product on OpenBLAS, in the calling thread.
template <Real T>
void multiply_with_blas(const Product<T>& product);

/// Whether multiply() gives an [m, k] × [k, n] product to OpenBLAS.
bool prefers_blas(Index m, Index n, Index k);

/// The OpenBLAS build that was loaded, which need not be the one that was linked.
std::string blas_description();

/// What to do about an OpenBLAS that does not use this CPU well; empty if it does.
std::string blas_advice();

}  // namespace deepnet::kernels
