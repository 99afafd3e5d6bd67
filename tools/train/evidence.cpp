#include "tools/train/evidence.hpp"

#include <cmath>

namespace deepnet::tools {

LossCurve read_loss_curve(const Path& folder, Index updates) {
  const Index span = std::max<Index>(5, updates / 100);
  LossCurve curve;
  double nats = 0;
  double tokens = 0;
  read_metrics(folder, [&](const MetricsRow& row) {
    nats += row.nll * row.tokens;
    tokens += row.tokens;
    if (row.step % span != 0) return;
    if (std::isfinite(nats)) curve.points.push_back({row.step - span / 2, nats / tokens});
    nats = tokens = 0;
  });
  return curve;
}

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

std::vector<Index> collapsed_layers(const LayerLog& log, Index step_number) {
  std::vector<Index> layers;
  for (Index layer = 0; log.columns.contains("token_similarity") && layer < log.layers; ++layer) {
    if (log.row("token_similarity", step_number)[layer] >= kAlike) layers.push_back(layer);
  }
  return layers;
}

bool has_collapsed_stack(const LayerLog& log, Index step_number) {
  return std::ranges::any_of(collapsed_layers(log, step_number), [&](Index layer) {
    return layer + 1 == log.encoder_layers || layer + 1 == log.layers;
  });
}

// It looks at whole layers, so the key bias, whose gradient is zero by construction, is no alarm.
std::vector<Index> vanished_layers(const LayerLog& log, Index step_number) {
  constexpr double kShare = 1e-5;   // of the same step's largest layer gradient
  constexpr double kFrozen = 1e-6;  // and so small that Adam's epsilon, too, stops the layer
  const std::span<const double> norms = log.row("grad_norm", step_number);
  const double limit = std::min(kShare * std::ranges::max(norms), kFrozen);
  std::vector<Index> layers;
  for (Index layer = 0; layer < log.layers; ++layer) {
    if (norms[layer] < limit) layers.push_back(layer);
  }
  return layers;
}

LayerLog read_telling_steps(const Path& folder) {
  bool was_collapsed = false;
  bool was_vanished = false;
  Index changes = 0;
  return read_layers(folder, [&](const LayerLog& log) {
    const Index s = length(log.steps) - 1;
    const bool collapsed = has_collapsed_stack(log, s);
    const bool vanished = !vanished_layers(log, s).empty();
    const bool changed = collapsed != was_collapsed || vanished != was_vanished;
    was_collapsed = collapsed;
    was_vanished = vanished;
    return s == 0 || (changed && ++changes <= 50);  // bounded, since a figure may hover at its threshold
  });
}

double Evidence::peak_rate() const {
  const Index last = std::max<Index>(1, diverged_step.value_or(metrics.updates));
  return config.schedule().rate(std::clamp<Index>(config.warmup_updates, 1, last));
}

bool Evidence::first_update_saturated() const {
  // Outputs have an RMS of 1, so two unrelated ones differ by √2, however large the step was.
  return !metrics.first.empty() && !(metrics.first.front().model_update.value_or(0) < 0.8);
}

std::optional<double> Evidence::peak_update() const {
  if (metrics.first.empty() || first_update_saturated()) return std::nullopt;
  if (scheme_changes()) return std::nullopt;  // the output would change at a rate of 0 too
  const double first = metrics.first.front().model_update.value_or(0);
  if (first == 0) return std::nullopt;
  return first / config.schedule().rate(1) * peak_rate();
}

}  // namespace deepnet::tools
