#pragma once

// Products whose inputs are rounded to bfloat16, and whose sums are in float32. Two bfloat16 numbers multiply
// exactly in float32, so every way of computing one gives the same result but for the order of the sum.

#include <bit>

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// The nearest bfloat16, which is the upper half of a float. A tie goes to the even side, and NaN stays NaN.
inline float nearest_bfloat16(float x) {
  const auto bits = std::bit_cast<std::uint32_t>(x);
  return std::isnan(x) ? x : std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

/// The slow twin.
void reference_bfloat16_product(const Product<float>& product);

/// A CPU's own instructions for bfloat16.
struct Bfloat16Unit {
  const char* name;
  bool fast;  ///< whether it beats the float32 tile on this CPU
  Multiplier<float> multiplier;
};

/// Those that this CPU has, fastest first.
const std::vector<Bfloat16Unit>& bfloat16_units();

}  // namespace deepnet::kernels
