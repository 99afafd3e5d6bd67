// In place of ops/kernels/blas.cpp: every product goes to deepnet's own kernels.

#include "ops/kernels/blas.hpp"

namespace deepnet::kernels {

template <Real T>
void gemm(Matrix<T> /*c*/, Matrix<const T> /*a*/, Matrix<const T> /*b*/, bool /*accumulate*/) {
  fail<UsageError>("the lab has no OpenBLAS, so its products must be auto or tiles");
}

bool blas_is_fast() { return false; }

template void gemm(Matrix<float>, Matrix<const float>, Matrix<const float>, bool);
template void gemm(Matrix<double>, Matrix<const double>, Matrix<const double>, bool);

}  // namespace deepnet::kernels
