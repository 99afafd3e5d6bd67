#include "tools/diagnose/evidence.hpp"

namespace deepnet::tools {
namespace {

LossCurve read_loss_curve(const Path& folder, Index rows) {
  const Index span = std::max<Index>(5, rows / 100);
  LossCurve curve;
  LossCurve::Point middle;
  Index count = 0;
  double nats = 0;
  double tokens = 0;
  read_metrics(folder, [&](const MetricsRow& row) {
    if (!row.has_loss) return;
    nats += row.nll * row.tokens;
    tokens += row.tokens;
    if (++count == span - span / 2) middle = {.step = row.step, .lr = row.lr};
    if (count < span) return;
    middle.loss = nats / tokens;
    if (std::isfinite(nats)) curve.points.push_back(middle);
    count = 0;
    nats = tokens = 0;
  });
  return curve;
}

/// The first and the last step, and those at which trouble comes or goes.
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
    return s == 0 || (changed && ++changes <= 50);  // bounded, since a value may hover at its threshold
  });
}

/// The same of a watched run's similarities without dropout, with a last row that is the latest measured.
std::optional<LayerLog> read_without_dropout(const Path& folder) {
  std::optional<LayerLog> kept;
  bool was_collapsed = false;
  bool last_stays = true;
  read_layers(folder, [&](const LayerLog& log) {
    const std::span<const double> row = log.row(kWithoutDropout, 0);
    if (std::ranges::none_of(row, is_measured)) return false;
    if (!kept) kept = LayerLog{.places = log.places, .steps = {}, .columns = {}};
    if (!last_stays) kept->steps.pop_back();
    std::vector<double>& values = kept->columns["token_similarity"];
    values.resize(kept->steps.size() * row.size());
    values.insert(values.end(), row.begin(), row.end());
    kept->steps.push_back(log.steps.back());
    const bool collapsed = has_collapsed_stack(*kept, length(kept->steps) - 1);
    last_stays = std::exchange(was_collapsed, collapsed) != collapsed || kept->steps.size() == 1;
    return false;
  });
  return kept;
}

}  // namespace

Evidence read_evidence(const Path& folder) {
  Evidence run{.metrics = digest_metrics(folder)};
  run.curve = read_loss_curve(folder, run.metrics.rows);
  run.layers = read_telling_steps(folder);
  run.diverged_step = run.metrics.not_finite_from;
  if (run.layers.steps.empty()) return run;
  if (run.layers.columns.contains(kWithoutDropout)) run.without_dropout = read_without_dropout(folder);
  std::erase_if(run.layers.columns,
                [](const auto& column) { return std::ranges::none_of(column.second, is_measured); });
  const Index last_logged = run.layers.steps.back();
  // A loss scaler skips a bad step and goes on, so a later loss that is finite counts for more.
  if (!run.diverged_step && run.layers.not_finite && last_logged >= run.metrics.updates)
    run.diverged_step = last_logged;
  run.metrics.updates = std::max(run.metrics.updates, last_logged);
  return run;
}

}  // namespace deepnet::tools
