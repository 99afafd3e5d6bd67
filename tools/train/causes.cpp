// Why a run failed. A cause is named only if the run's own figures show it.

#include <cmath>

#include "tools/io/text.hpp"
#include "tools/train/diagnosis.hpp"

namespace deepnet::tools {
namespace {

constexpr double kExploded = 0.5;  // a model update, against outputs whose RMS is about 1
constexpr Index kFewUpdates = 100;

Place place_of(const LayerLog& log, Index column) {
  return column < log.encoder_layers ? Place{Stack::encoder, column}
                                     : Place{Stack::decoder, column - log.encoder_layers};
}

/// The logged step from which `in_trouble` held to the end, by its number in the log.
template <typename Test>
std::optional<Index> onset(const LayerLog& log, Test in_trouble) {
  Index s = length(log.steps);
  while (s > 0 && in_trouble(s - 1)) --s;
  return s < length(log.steps) ? std::optional(s) : std::nullopt;
}

std::string when(Index step) {
  return step == 1 ? "before the first update" : fmt::format("by update {}", step);
}

/// The earliest trouble is the first bad update, unless the verdict has one of its own.
void date(Diagnosis& found, Index step) {
  if (found.verdict == Verdict::collapsed || found.verdict == Verdict::diverged) return;
  found.first_bad_step = std::min(found.first_bad_step.value_or(step), step);
}

void report_collapse(const LayerLog& log, Index s, Diagnosis& found) {
  const std::vector<Index> layers = collapsed_layers(log, s);
  const Place first = place_of(log, layers.front());
  found.causes.push_back(Cause::collapsed_tokens);
  found.evidence.push_back(
      fmt::format("The tokens collapsed {}: in {} of {} layers, the lowest being {}, a sentence's tokens had "
                  "a similarity of {} or more.",
                  when(log.steps[s]), layers.size(), log.layers, text_of(first), kAlike));
  date(found, log.steps[s]);
  if (!found.first_bad_layer) found.first_bad_layer = first;
}

void report_vanishing(const LayerLog& log, Index s, Diagnosis& found) {
  const std::vector<Index> layers = vanished_layers(log, s);
  const Place highest = place_of(log, layers.back());
  const auto [smallest, largest] = std::ranges::minmax(log.row("grad_norm", s));
  found.causes.push_back(Cause::vanished_gradients);
  found.evidence.push_back(fmt::format(
      "Gradients vanished {}: in {} of {} layers, from {} down. The largest was {:.1e}, and the smallest {}.",
      when(log.steps[s]), layers.size(), log.layers, text_of(highest), largest,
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
  } else if (updates < run.config.warmup_updates) {
    reason = fmt::format("it ended {} updates into a warm-up of {}", updates, run.config.warmup_updates);
  } else if (updates < kFewUpdates) {
    reason = fmt::format("a healthy run can look like this after {}", updates);
  } else {
    return;
  }
  found.causes.push_back(Cause::too_few_updates);
  found.evidence.push_back(fmt::format("The updates were too few: {}.", reason));
}

}  // namespace

std::vector<std::string> reset_harmful_settings(RunConfig& config) {
  const RunConfig usual;
  const Settings settings = config.settings();
  std::vector<std::string> harmful;
  const auto reset_if = [&](bool harms, const char* name, auto& value, const auto& harmless) {
    if (!harms) return;
    harmful.push_back(fmt::format("{} {}", name, find_setting(settings, name).text()));
    value = harmless;
  };
  const bool sgd = config.optimizer == OptimizerConfig::Kind::sgd;
  const double light = config.data.text.used() ? 0.1 : 0;
  reset_if(config.model.dropout >= 0.5, "dropout", config.model.dropout, light);
  reset_if(config.label_smoothing >= 0.5, "label-smoothing", config.label_smoothing, light);
  reset_if(config.weight_decay > 1 || (sgd && config.weight_decay * config.lr > 1e-3), "weight-decay",
           config.weight_decay, usual.weight_decay);
  reset_if(config.clip_norm > 0 && config.clip_norm < (sgd ? 0.1 : 1e-5), "clip-norm", config.clip_norm,
           usual.clip_norm);
  reset_if(!sgd && config.adam_eps > 1e-4, "adam-eps", config.adam_eps, usual.adam_eps);
  reset_if(!sgd && (config.adam_betas[0] > 0.99 || config.adam_betas[1] < 0.5), "adam-betas",
           config.adam_betas, usual.adam_betas);
  reset_if(config.vector_lr_scale > 10, "vector-lr-scale", config.vector_lr_scale, usual.vector_lr_scale);
  return harmful;
}

void find_causes(const Evidence& run, Diagnosis& found) {
  if (run.diverged_step && run.scheme_changes()) {
    if (const auto t =
            run.first_unusable_step({std::max<Index>(0, *run.diverged_step - 1), *run.diverged_step + 1})) {
      found.causes.push_back(Cause::scheme_not_finite);
      found.evidence.push_back(
          fmt::format("The scheme itself is not finite at t = {}, even with fresh weights.", *t));
      return;
    }
  }
  RunConfig harmless = run.config;
  if (const std::vector<std::string> harmful = reset_harmful_settings(harmless); !harmful.empty()) {
    found.causes.push_back(Cause::harmful_setting);
    found.evidence.push_back(fmt::format("Hardly any model learns with {}.", join(harmful, " and ")));
  }
  if (run.config.freeze_layers) {
    found.causes.push_back(Cause::frozen_layers);
    found.evidence.emplace_back("The layers were frozen, so only the embeddings and the output could learn.");
  }
  const LayerLog& log = run.layers;
  const LayerLog& tokens = run.similarities();
  const std::optional<Index> collapse =
      onset(tokens, [&](Index s) { return has_collapsed_stack(tokens, s); });
  const std::optional<Index> vanishing =
      onset(log, [&](Index s) { return !vanished_layers(log, s).empty(); });
  const bool damaged = collapse || vanishing;

  // Healthy runs move far in their first updates, too. So that counts only if harm came after it.
  const bool from_start =
      (collapse && tokens.steps[*collapse] == 1) || (vanishing && log.steps[*vanishing] == 1);
  const bool harmed = found.verdict == Verdict::diverged || (damaged && !from_start);
  if (harmed && found.verdict != Verdict::collapsed) find_explosion(run, found);
  if (collapse) report_collapse(tokens, *collapse, found);
  // One update is too soon to tell: ReZero's encoder has no gradient until the second.
  if (vanishing && log.steps.back() > 1) report_vanishing(log, *vanishing, found);

  const bool ended_early = found.verdict == Verdict::stalled || found.verdict == Verdict::ignores_source;
  if (!found.causes.empty() || !ended_early) return;
  find_too_few_updates(run, found);
  if (found.causes.empty())
    found.evidence.emplace_back("The logs show no cause, neither collapsed tokens nor vanished gradients.");
}

}  // namespace deepnet::tools
