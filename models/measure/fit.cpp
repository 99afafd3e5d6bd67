#include "models/measure/fit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

namespace deepnet {
namespace {

using Points = std::vector<std::pair<double, double>>;

struct Line {
  explicit Line(const Points& points) {
    const auto count = static_cast<double>(points.size());
    double mean_x = 0;
    double mean_y = 0;
    for (const auto& [x, y] : points) {
      mean_x += x / count;
      mean_y += y / count;
    }
    double xx = 0;
    double xy = 0;
    for (const auto& [x, y] : points) {
      xx += (x - mean_x) * (x - mean_x);
      xy += (x - mean_x) * (y - mean_y);
    }
    slope = xy / xx;
    intercept = mean_y - slope * mean_x;
    for (const auto& [x, y] : points) residual += std::pow(y - intercept - slope * x, 2);
    standard_error = count > 2 ? std::sqrt(residual / (count - 2) / xx) : HUGE_VAL;
  }
  double slope = 0, intercept = 0, residual = 0, standard_error = 0;
};

/// The squared residual that is left between seeds, which no curve can remove.
double scatter(const std::map<double, std::vector<double>>& by_depth) {
  double squares = 0;
  for (const auto& [depth, logs] : by_depth) {
    double mean = 0;
    for (const double y : logs) mean += y / static_cast<double>(logs.size());
    for (const double y : logs) squares += (y - mean) * (y - mean);
  }
  return squares;
}

std::string describe_slope(double slope) {
  if (std::abs(slope) < 0.15) return "hardly depends on depth";
  if (std::abs(std::abs(slope) - 0.5) < 0.1) return slope < 0 ? "shrinks like 1/√L" : "grows like √L";
  if (std::abs(std::abs(slope) - 1) < 0.15)
    return slope < 0 ? "shrinks about like 1/L" : "grows about like L";
  return fmt::format("{} like L^{:.2f}", slope < 0 ? "shrinks" : "grows", slope);
}

}  // namespace

DepthFit fit_depth_law(const std::vector<DepthSample>& samples) {
  Points log_log;
  Points semi_log;
  std::map<double, std::vector<double>> by_depth;
  for (const DepthSample& sample : samples) {
    if (!(sample.value > 0) || std::isinf(sample.value)) continue;
    log_log.emplace_back(std::log(sample.depth), std::log(sample.value));
    semi_log.emplace_back(sample.depth, std::log(sample.value));
    by_depth[sample.depth].push_back(std::log(sample.value));
  }
  const double unknown = std::nan("");
  if (by_depth.size() < 2) return {unknown, unknown, unknown, DepthFit::Shape::unmeasured, unknown};

  const Line power(log_log);
  const Line exponential(semi_log);
  DepthFit fit{power.slope, power.intercept, 2 * power.standard_error, DepthFit::Shape::power,
               exponential.slope / std::numbers::ln10};

  // A line "misses" by what it leaves beyond the scatter of the seeds. To count, that must be a factor
  // of 1.35 on average, and three times what the scatter alone would leave.
  const auto count = static_cast<double>(log_log.size());
  const auto depths = static_cast<double>(by_depth.size());
  const double noise = scatter(by_depth);
  const double miss = power.residual - noise;
  const double chance = count > depths ? noise / (count - depths) * (depths - 2) : 0;
  const double decades = std::abs(fit.decades_a_layer) * (by_depth.rbegin()->first - by_depth.begin()->first);
  if (depths > 2 && decades >= 3 && exponential.residual - noise < miss / 2) {
    fit.shape = DepthFit::Shape::exponential;
  } else if (miss / count > 0.3 * 0.3 && miss > 3 * chance) {
    fit.shape = DepthFit::Shape::irregular;
  }
  return fit;
}

std::string DepthFit::reading() const {
  if (shape == Shape::unmeasured) return "is zero or not finite, so it has no slope";
  if (shape == Shape::irregular)
    return fmt::format("{}, but by no power law", slope < 0 ? "shrinks" : "grows");
  if (shape == Shape::power) return describe_slope(slope);
  return fmt::format("{} exponentially, tenfold every {:.0f} layers", slope < 0 ? "vanishes" : "explodes",
                     1 / std::abs(decades_a_layer));
}

bool DepthFit::agrees_with(double expected_slope) const {
  constexpr double kFurthest = 0.5;  // or noise alone would make every prediction hold
  return shape != Shape::exponential &&
         std::abs(slope - expected_slope) <= std::min(margin + kSlopeTolerance, kFurthest);
}

}  // namespace deepnet
