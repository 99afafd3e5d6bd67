#pragma once

#include <string>

#include "engine/products.hpp"
#include "ops/kernels/blas.hpp"

namespace deepnet::kernels {

/// How a tape's products are computed.
struct Method {
  Products products = Products::automatic;
  Precision precision = Precision::f32;
};

/// The matrix product that ops call: on OpenBLAS or on tiles(), as `method` says. A packed b is tiles()'s.
/// A large one is cut into blocks for idle threads. The shape alone decides those and the automatic choice.
template <Real T>
void multiply(const Product<T>& product, Method method);

/// The fastest of our own kernels for a precision.
template <Real T>
const Multiplier<T>& tiles(Precision precision);

/// The product on OpenBLAS, in the calling thread.
template <Real T>
void multiply_with_blas(const Product<T>& product);

/// Whether multiply() gives an [m, k] × [k, n] product to OpenBLAS.
bool goes_to_blas(Method method, Index m, Index n, Index k);

/// The instructions that make this method's bfloat16 fast. Empty if it only rounds, and multiplies in
/// float32.
std::string bfloat16_instructions(Products products);

}  // namespace deepnet::kernels
