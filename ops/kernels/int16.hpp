#pragma once

// Products of 16-bit integers. A sum is cut into runs of kRunTerms terms. Within a run, each row of a and
// each column of b is scaled to a Euclidean length of at most kIntegerLength, and rounded. By Cauchy and
// Schwarz no sum of their products can then pass 2³¹, so it is exact. The two scales are taken off it in
// float32.

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// Longer runs would leave fewer bits for each number, and shorter ones would go over c more often.
inline constexpr Index kRunTerms = 256;
/// Rounding adds at most ½√kRunTerms to it, which stays below 2¹⁵.
inline constexpr float kIntegerLength = 32700;
/// A scale is rounded down to so many significant bits, so that it seldom depends on the order of a sum.
inline constexpr int kScaleBits = 5;
/// Its inverse is the least normal float.
inline constexpr float kLargestScale = 0x1p126F;

/// The slow twin.
void reference_int16_product(const Product<float>& product);

/// One way for a CPU to multiply them.
struct Int16Unit {
  std::string name;
  bool fast;  ///< whether it beats the float32 tile
  Multiplier<float> multiplier;
};

/// Those that this CPU has, fastest first. There is always one.
const std::vector<Int16Unit>& int16_units();

}  // namespace deepnet::kernels
