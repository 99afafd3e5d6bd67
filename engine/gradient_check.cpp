#include "engine/gradient_check.hpp"

#include <limits>
#include <numeric>

namespace deepnet {

double gradient_error(const CheckedFunction& function, const std::vector<Shape>& inputs, Key key) {
  constexpr double kStep = 1e-6;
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
  const auto weighted_output = [&] {
    const Scope<double> scope(tape, Recording::off);
    return std::inner_product(dy.begin(), dy.end(), function(xs).value().begin(), 0.0);
  };

  double worst = 0;
  for (const Var<double>& x : xs) {
    for (Index i = 0; i < x.size(); ++i) {
      const double centre = x.value()[i];
      x.value()[i] = centre + kStep;
      const double above = weighted_output();
      x.value()[i] = centre - kStep;
      const double below = weighted_output();
      x.value()[i] = centre;

      const double expected = (above - below) / (2 * kStep);
      const double error = std::abs(x.grad()[i] - expected) / std::max(1.0, std::abs(expected));
      worst = std::isnan(error) ? std::numeric_limits<double>::infinity() : std::max(worst, error);
    }
  }
  return worst;
}

}  // namespace deepnet
