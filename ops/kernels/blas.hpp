#pragma once

// All that deepnet asks of OpenBLAS.

#include <string>

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// c = a·b, or c += a·b, in the calling thread.
template <Real T>
void gemm(Matrix<T> c, Matrix<const T> a, Matrix<const T> b, bool accumulate);

/// Whether its vectors are as wide as those of our own kernels.
bool blas_is_fast();

/// The OpenBLAS build that was loaded, which need not be the one that was linked.
std::string blas_description();

/// What to do about an OpenBLAS that does not use this CPU well; empty if it does.
std::string blas_advice();

}  // namespace deepnet::kernels
