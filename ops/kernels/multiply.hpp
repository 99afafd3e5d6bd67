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

/// What multiply() makes of a method for an [m, k] × [k, n] product: OpenBLAS or tiles, and f32 where 16-bit
/// integers would be slower. `packed` is whether b can be packed beforehand.
Method chosen(Method method, Index m, Index n, Index k, bool packed = false);

/// The instructions that make this method faster than float32. Empty if there are none.
std::string fast_instructions(Method method);

}  // namespace deepnet::kernels
