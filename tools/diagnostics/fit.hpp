#pragma once

#include <string>
#include <vector>

namespace deepnet::tools {

struct Sample {
  double depth = 0;
  double value = 0;
};

/// How a quantity depends on depth.
struct DepthFit {
  /// Least squares of log(value) on log(depth), over all samples that are positive and finite.
  double slope = 0;
  double intercept = 0;
  double margin = 0;  ///< two standard errors of the slope
  /// power, exponential, irregular (no line fits), or unmeasured (too few samples; the numbers are NaN).
  std::string shape;
  double decades_a_layer = 0;  ///< the slope of log₁₀(value) on depth itself
};

DepthFit fit_depth_law(const std::vector<Sample>& samples);

}  // namespace deepnet::tools
