#include "tools/diagnose/evidence.hpp"

#include <cmath>

namespace deepnet::tools {

bool LossCurve::is_falling() const {
  const Index quarter = length(points) / 4;
  if (quarter < 2) return false;
  const std::span<const Point> half = std::span(points).last(2 * quarter);
  double fall = 0;
  double squares = 0;
  for (Index i = 0; i < quarter; ++i) {
    const double difference = half[i].loss - half[quarter + i].loss;
    fall += difference;
    squares += difference * difference;
  }
  const auto n = static_cast<double>(quarter);
  const double variance = std::max(0.0, squares - fall * fall / n) / (n - 1);
  return fall / n > 2 * std::sqrt(variance / n);
}

std::pair<double, double> range_of(std::span<const double> values) {
  std::pair<double, double> range(NAN, NAN);
  for (const double value : values) range = {std::fmin(range.first, value), std::fmax(range.second, value)};
  return range;
}

std::vector<Index> collapsed_layers(const LayerLog& log, Index step_number) {
  std::vector<Index> layers;
  for (Index layer = 0; log.columns.contains("token_similarity") && layer < log.layers(); ++layer) {
    if (log.row("token_similarity", step_number)[layer] >= kAlike) layers.push_back(layer);
  }
  return layers;
}

bool has_collapsed_stack(const LayerLog& log, Index step_number) {
  return std::ranges::any_of(collapsed_layers(log, step_number), [&](Index layer) {
    return layer + 1 == log.layers_at(step_number) || log.places[layer + 1].stack != log.places[layer].stack;
  });
}

bool ends_alike(const Evidence& run) {
  const LayerLog& log = run.similarities();
  return !log.steps.empty() && has_collapsed_stack(log, length(log.steps) - 1);
}

// It looks at whole layers, so the key bias, whose gradient is zero by construction, is no alarm.
std::vector<Index> vanished_layers(const LayerLog& log, Index step_number) {
  if (!log.columns.contains("grad_norm")) return {};
  constexpr double kShare = 1e-5;   // of the same step's largest layer gradient
  constexpr double kFrozen = 1e-6;  // and so small that Adam's epsilon, too, stops the layer
  const std::span<const double> norms = log.row("grad_norm", step_number).first(log.layers_at(step_number));
  const double limit = std::min(kShare * range_of(norms).second, kFrozen);
  std::vector<Index> layers;
  for (Index layer = 0; layer < length(norms); ++layer) {
    // As under stochastic depth, a layer that did not run has neither a branch nor a gradient.
    const bool dropped = norms[layer] == 0 && log.columns.contains("branch_ratio") &&
                         log.row("branch_ratio", step_number)[layer] == 0;
    if (norms[layer] < limit && !dropped) layers.push_back(layer);
  }
  return layers;
}

}  // namespace deepnet::tools
