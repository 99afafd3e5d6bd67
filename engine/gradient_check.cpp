#include "engine/gradient_check.hpp"

#include <limits>

namespace deepnet {
namespace {

/// A derivative by central differences, and how far the rounding of the outputs alone could move it.
struct Slope {
  double value = 0;
  double rounding = 0;
};

/// The slope of Σ dy·function(xs) along `x`, which is one element of `xs`.
Slope slope_along(double& x, double step, const CheckedFunction& function, const std::vector<Var<double>>& xs,
                  const std::vector<double>& dy) {
  const Scope<double> scope(xs.front().tape(), Recording::off);
  const double centre = x;
  const auto output_at = [&](double shift) {
    x = centre + shift;
    const View<double> y = function(xs).value();
    return std::vector<double>(y.begin(), y.end());  // a copy, since y may be an input
  };
  const std::vector<double> above = output_at(step);
  const std::vector<double> below = output_at(-step);
  x = centre;

  // Outputs that did not move cancel exactly, so a large one cannot drown a small one's gradient.
  double change = 0;
  double size_of_all = 0;
  double size_of_moved = 0;
  for (std::size_t i = 0; i < dy.size(); ++i) {
    change += dy[i] * (above[i] - below[i]);
    size_of_all += std::abs(dy[i] * above[i]);
    if (above[i] != below[i]) size_of_moved += std::abs(dy[i] * above[i]);
  }
  const double size = size_of_moved > 0 ? size_of_moved : size_of_all;
  return {change / (2 * step), std::numeric_limits<double>::epsilon() * size / step};
}

}  // namespace

double gradient_error(const CheckedFunction& function, const std::vector<Shape>& inputs, Key key) {
  constexpr double kStep = 1e-6;
  constexpr double kMargin = 4;  // on the estimates of noise
  Draws draws(key);
  Tape<double> tape;
  std::vector<Var<double>> xs;
  for (const Shape& shape : inputs) {
    xs.push_back(tape.variable(shape, std::vector<double>(shape.size())));
    draws.normal(xs.back().value(), 1);
  }

  // A random dy checks every output at once: backward gives the gradient of Σ dy·y.
  std::vector<double> dy;
  {
    const Scope<double> scope(tape);
    const Var<double> y = function(xs);
    dy.resize(y.size());
    draws.normal(View<double>(dy.data(), y.shape()), 1);
    scope.backward(y, {dy.data(), y.shape()});
  }

  double worst = 0;
  for (const Var<double>& x : xs) {
    // Two step sizes disagree by the noise from inside the function, such as that of a cancellation.
    std::vector<Slope> slopes;
    double scatter = 0;
    for (double& element : x.value()) {
      slopes.push_back(slope_along(element, kStep, function, xs, dy));
      const Slope other = slope_along(element, 0.7 * kStep, function, xs, dy);
      scatter = std::max(scatter, std::abs(slopes.back().value - other.value));
    }
    for (Index i = 0; i < x.size(); ++i) {
      const double actual = x.grad()[i];
      const double expected = slopes[i].value;
      if (!std::isfinite(actual - expected)) return std::numeric_limits<double>::infinity();
      const double excess = std::abs(actual - expected) - kMargin * (scatter + slopes[i].rounding);
      if (excess > 0) worst = std::max(worst, excess / std::max(std::abs(actual), std::abs(expected)));
    }
  }
  return worst;
}

}  // namespace deepnet
