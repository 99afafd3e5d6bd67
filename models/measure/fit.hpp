#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace deepnet {

/// How far a slope's interval may lie from a prediction: the laws are limits, and the depths are finite.
inline constexpr double kSlopeTolerance = 0.1;

/// How a quantity depends on depth.
struct DepthFit {
  enum class Shape {
    power,
    exponential,
    irregular,   ///< no line fits
    unmeasured,  ///< too few samples; the numbers are NaN
  };

  /// Least squares of log(value) on log(depth), over all samples that are positive and finite.
  double slope = 0;
  double intercept = 0;
  double margin = 0;  ///< two standard errors of the slope; infinite from two samples
  Shape shape = Shape::power;
  double decades_a_layer = 0;  ///< the slope of log₁₀(value) on depth itself

  /// A line through two samples shows nothing of their noise.
  bool has_interval() const { return std::isfinite(margin); }
  bool agrees_with(double expected_slope) const;
  /// In words, such as "shrinks like 1/√L".
  std::string reading() const;
};

struct DepthSample {
  double depth = 0;
  double value = 0;
};

DepthFit fit_depth_law(const std::vector<DepthSample>& samples);

}  // namespace deepnet
