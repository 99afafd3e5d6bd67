// Why a run failed. A cause is named only if the run's own numbers show it.

#include <cmath>

#include "tools/diagnose/evidence.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

constexpr double kExploded = 0.5;  // a model update, against outputs whose RMS is about 1

/// The logged step from which `in_trouble` held to the end, by its number in the log.
template <typename Test>
std::optional<Index> onset(const LayerLog& log, Test in_trouble) {
  Index s = length(log.steps);
  while (s > 0 && in_trouble(s - 1)) --s;
  return s < length(log.steps) ? std::optional(s) : std::nullopt;
}

std::string when(Index step) {
  return step <= 1 ? "before the first update" : fmt::format("by update {}", step);
}

/// The earliest trouble is the first bad update, unless the verdict has one of its own.
void date(Diagnosis& found, Index step) {
  if (found.verdict == Verdict::collapsed || found.verdict == Verdict::diverged) return;
  found.first_bad_step = std::min(found.first_bad_step.value_or(step), step);
}

void report_collapse(const LayerLog& log, Index s, Diagnosis& found) {
  const std::vector<Index> layers = collapsed_layers(log, s);
  const Place first = log.places[layers.front()];
  found.causes.push_back(Cause::collapsed_tokens);
  found.evidence.push_back(
      fmt::format("The tokens collapsed {}: in {} of {} layers, the lowest being {}, a sentence's tokens had "
                  "a similarity of {} or more.",
                  when(log.steps[s]), layers.size(), log.layers_at(s), layer_text(first), kAlike));
  date(found, log.steps[s]);
  if (!found.first_bad_layer) found.first_bad_layer = first;
}

void report_vanishing(const LayerLog& log, Index s, Diagnosis& found) {
  const std::vector<Index> layers = vanished_layers(log, s);
  const Place highest = log.places[layers.back()];
  const auto [smallest, largest] = range_of(log.row("grad_norm", s).first(log.layers_at(s)));
  found.causes.push_back(Cause::vanished_gradients);
  found.evidence.push_back(fmt::format(
      "Gradients vanished {}: in {} of {} layers, from {} down. The largest was {:.1e}, and the smallest {}.",
      when(log.steps[s]), layers.size(), log.layers_at(s), layer_text(highest), largest,
      smallest == 0 ? "underflowed" : fmt::format("{:.1e}", smallest)));
  date(found, log.steps[s]);
  if (!found.first_bad_layer) found.first_bad_layer = highest;
}

void find_explosion(const Evidence& run, Diagnosis& found) {
  for (const MetricsRow& row :
       std::span(run.metrics.first).first(std::min<Index>(5, length(run.metrics.first)))) {
    if (!(row.model_update.value_or(0) >= kExploded)) continue;
    found.causes.push_back(Cause::exploding_update);
    found.evidence.push_back(fmt::format(
        "The update exploded: by update {} the output, whose RMS is about 1, had moved by {:.3g}.", row.step,
        *row.model_update));
    date(found, row.step);
    return;
  }
}

void find_too_few_updates(const Evidence& run, Diagnosis& found) {
  const Index updates = run.metrics.updates;
  std::string reason;
  if (run.curve.is_falling()) {
    reason = "the loss was still falling";
  } else if (updates < run.warmup) {
    reason = fmt::format("it ended {} updates into a warm-up of {}", updates, run.warmup);
  } else if (updates < kFewUpdates) {
    reason = fmt::format("a healthy run can look like this after {}", updates);
  } else {
    return;
  }
  found.causes.push_back(Cause::too_few_updates);
  found.evidence.push_back(fmt::format("The updates were too few: {}.", reason));
}

}  // namespace

void find_causes(const Evidence& run, Diagnosis& found) {
  if (run.scheme_not_finite_at) {
    found.causes.push_back(Cause::scheme_not_finite);
    found.evidence.push_back(fmt::format(
        "The scheme itself is not finite at t = {}, even with fresh weights.", *run.scheme_not_finite_at));
    return;
  }
  if (!run.harmful_settings.empty()) {
    found.causes.push_back(Cause::harmful_setting);
    found.evidence.push_back(
        fmt::format("Hardly any model learns with {}.", join(run.harmful_settings, " and ")));
  }
  if (run.frozen_layers) {
    found.causes.push_back(Cause::frozen_layers);
    found.evidence.emplace_back("The layers were frozen, so only the embeddings and the output could learn.");
  }
  const LayerLog& log = run.layers;
  const LayerLog& tokens = run.similarities();
  const std::optional<Index> collapse =
      onset(tokens, [&](Index s) { return has_collapsed_stack(tokens, s); });
  const std::optional<Index> vanishing =
      onset(log, [&](Index s) { return !run.looped && !vanished_layers(log, s).empty(); });
  const bool damaged = collapse || vanishing;

  // Healthy runs move far in their first updates, too. So that counts only if harm came after it.
  const bool from_start =
      (collapse && tokens.steps[*collapse] <= 1) || (vanishing && log.steps[*vanishing] <= 1);
  const bool harmed = found.verdict == Verdict::diverged || (damaged && !from_start);
  if (harmed && found.verdict != Verdict::collapsed) find_explosion(run, found);
  if (collapse) report_collapse(tokens, *collapse, found);
  // One update is too soon to tell: ReZero's encoder has no gradient until the second.
  if (vanishing && log.steps.back() > 1) report_vanishing(log, *vanishing, found);

  for (const auto& [column, cause] :
       {std::pair("token_similarity", "collapsed tokens"), {"grad_norm", "vanished gradients"}}) {
    if (!log.columns.contains(column) && !tokens.columns.contains(column))
      found.evidence.push_back(
          fmt::format("The layers' {} is not logged, so {} would go unseen.", column, cause));
  }
  const bool ended_early = found.verdict == Verdict::stalled || found.verdict == Verdict::ignores_source;
  if (!found.causes.empty() || !ended_early) return;
  find_too_few_updates(run, found);
  if (found.causes.empty() && log.columns.contains("token_similarity"))
    found.evidence.emplace_back("The logs show no cause, neither collapsed tokens nor vanished gradients.");
}

}  // namespace deepnet::tools
