// The one command to try after a failure: the same data and depth, at a rate that suits the model.

#include <cmath>

#include "tools/config/command_line.hpp"
#include "tools/config/text_defaults.hpp"
#include "tools/diagnose/advice.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

constexpr Index kWarmup = 50;
constexpr Index kEnoughUpdates = 600;
/// A toy task that shows no sign of learning after so many will not learn with more.
constexpr Index kPlentyOfUpdates = 1800;

/// The highest rate worth advising, since the first step understates a scheme that starts as the identity.
double highest_rate(const RunConfig& config) {
  if (config.optimizer == OptimizerConfig::Kind::sgd) return 0.3;
  return 3e-3 * std::min(1.0, 64 / static_cast<double>(config.model.dim));
}

double suitable_rate(const RunEvidence& run, const Diagnosis& found) {
  const double highest = highest_rate(run.config);
  const std::optional<double> update = run.peak_update();
  double rate = highest / 10;
  if (update) rate = std::clamp(run.peak_rate() * kGoodUpdate / *update, highest / 30, highest);
  // With no update to go by, a rate that is usual and did no harm stays.
  const bool did_harm = broke(found) || is_damaged(found);
  if (run.scheme_changes()) rate = did_harm ? highest / 3 : std::clamp(run.config.lr, highest / 3, highest);
  if (broke(found)) rate = std::min(rate, run.peak_rate() / 3);
  return to_digits(1, rate);
}

bool is_harmed_from_the_start(const RunEvidence& run, const Diagnosis& found) {
  const LayerLog& log = run.similarities();
  const bool damaged = is_damaged(found) || found.verdict == Verdict::diverged;
  const bool sees_fresh_model = !log.steps.empty() && log.steps.front() == 1 && !run.config.has_weights();
  if (!damaged || !sees_fresh_model) return false;
  if (run.diverged_step == 1) return true;
  // A toy task can still be learned by a stack whose top has collapsed, but text cannot.
  return run.config.data.text.used() ? has_collapsed_stack(log, 0)
                                     : length(collapsed_layers(log, 0)) >= kHopelessLayers;
}

/// For a run that its rate has harmed: a third of that rate, or more if the warm-up becomes longer.
double harmless_rate(const RunEvidence& run, Index warmup) {
  const double warmed =
      static_cast<double>(warmup) / static_cast<double>(std::max(run.config.warmup_updates, kWarmup));
  return to_digits(1, run.peak_rate() * std::sqrt(warmed) / 3);
}

/// Text needs a high rate, at which Post-Norm and its like collapse however long the warm-up is.
bool cannot_take_rate_of_text(const RunEvidence& run, RunConfig retry) {
  constexpr double kTooFar = 2;  // a model update
  retry.warmup_updates = std::max(retry.warmup_updates, suited_warmup(suited_updates(retry, run.corpus)));
  const double rate = suited_rate(retry);
  return harmless_rate(run, retry.warmup_updates) < rate / 3 ||
         run.peak_update().value_or(0) * rate / run.peak_rate() > kTooFar;
}

/// As under a formula that gives every branch, or every layer's rate, a factor of 0.
bool layers_never_moved(const RunEvidence& run) {
  const LayerLog& log = run.layers;
  if (log.steps.empty() || log.steps.back() < kWarmup || run.config.lr == 0 || run.config.freeze_layers ||
      run.diverged_step)
    return false;
  const auto all_zero = [&](const char* column) {
    return log.columns.contains(column) && std::ranges::all_of(log.row(column, length(log.steps) - 1),
                                                               [](double value) { return value == 0; });
  };
  return all_zero("update_norm") || all_zero("branch_ratio");
}

const char* safe_scheme(const RunConfig& config) {
  return config.optimizer != OptimizerConfig::Kind::sgd ? "deepnorm-adam" : "deepnorm";
}

/// Why no rate will do under the run's scheme, if so.
std::optional<std::string> fault_of_scheme(const RunEvidence& run, const RunConfig& retry,
                                           const Diagnosis& found) {
  if (found.has(Cause::scheme_not_finite)) return "No rate can help until the scheme is finite at every t.";
  if (layers_never_moved(run) && found.advice.empty())
    return "No rate can help, since this scheme's layers do nothing.";
  if (is_harmed_from_the_start(run, found))
    return "The harm is done before the first update, so a lower rate or a warm-up leaves its cause.";
  if (run.config.data.text.used() && is_damaged(found) && retry.model.scheme != safe_scheme(retry) &&
      cannot_take_rate_of_text(run, retry))
    return "This scheme cannot take a rate that is high enough for this text.";
  return std::nullopt;
}

void change_scheme(RunConfig& retry, Diagnosis& found, const std::string& reason) {
  retry.model = under_scheme(retry.model, find_scheme(safe_scheme(retry)));
  retry.model.alpha = retry.model.beta = std::nullopt;
  retry.weights.clear();  // they may have other tensors
  retry.weights_in_memory = nullptr;
  retry.lr = to_digits(1, highest_rate(retry) / (retry.optimizer != OptimizerConfig::Kind::sgd ? 1 : 3));
  found.advice.push_back(reason + " Use a scheme whose layers start near the identity.");
}

std::string rate_change_text(double from, double to) {
  return fmt::format("{} the rate from {:g} to {:g}", to < from ? "Lower" : "Raise", from, to);
}

void change_rate(const RunEvidence& run, RunConfig& retry, Diagnosis& found) {
  const double rate = suitable_rate(run, found);
  const bool near_enough = rate >= retry.lr / 2 && rate <= 2 * retry.lr;
  if (near_enough && (!broke(found) || rate >= retry.lr)) return;
  std::string advice = rate_change_text(retry.lr, rate);
  const double update = run.peak_update().value_or(0) * retry.lr / run.peak_rate();
  if (update > 2 * kGoodUpdate || (update > 0 && update < kGoodUpdate / 2)) {
    advice +=
        fmt::format(": in proportion to the first, a model update at {:g} is {:.2g}, and about {} is good",
                    retry.lr, update, kGoodUpdate);
  }
  found.advice.push_back(advice + ".");
  retry.lr = rate;
}

/// A short warm-up, and time enough for the new rate to show. If nothing else has changed, time is all that
/// is left.
void change_length(const RunEvidence& run, RunConfig& retry, Diagnosis& found) {
  const bool same_so_far = found.advice.empty();
  const Index updates = std::max<Index>(kEnoughUpdates, run.metrics.updates * (same_so_far ? 3 : 1));
  if (updates > retry.max_update || retry.max_minutes > 0) {
    retry.max_update = std::max(retry.max_update, updates);
    retry.max_minutes = 0;
    found.advice.push_back(fmt::format("Train for {} updates.", retry.max_update));
  }
  if (same_so_far) retry.patience = 0;
  const Index warmup = std::clamp(retry.warmup_updates, kWarmup, std::max(kWarmup, retry.max_update / 3));
  if (warmup != retry.warmup_updates) found.advice.push_back(fmt::format("Warm up for {} updates.", warmup));
  retry.warmup_updates = warmup;
}

/// Text needs a longer run, a longer warm-up and a falling rate, as its defaults have.
void change_schedule_for_text(const RunEvidence& run, RunConfig& retry, Diagnosis& found) {
  const RunConfig& before = run.config;
  const bool same_scheme = retry.model.scheme == before.model.scheme;
  const Index updates = suited_updates(retry, run.corpus);
  retry.max_update =
      before.max_minutes > 0 ? std::max(updates, run.metrics.updates) : std::max(updates, before.max_update);
  if (found.has(Cause::memorising)) retry.max_update = updates;
  retry.max_minutes = 0;
  retry.warmup_updates = std::clamp(before.warmup_updates, suited_warmup(updates), retry.max_update / 3);
  retry.lr_scheduler = Schedule::Decay::cosine;
  retry.lr = suited_rate(retry);
  // A rate that has done harm must fall, unless it was the short warm-up that did it.
  const bool harmed = broke(found) || is_damaged(found) ||
                      (found.verdict == Verdict::ignores_source && 2 * run.metrics.updates >= updates);
  if (harmed && same_scheme && !found.has(Cause::harmful_setting))
    retry.lr = std::min(retry.lr, harmless_rate(run, retry.warmup_updates));
  if (retry.lr > before.lr / 1.5 && retry.lr < before.lr * 1.5) retry.lr = before.lr;

  if (retry.lr != before.lr) found.advice.push_back(rate_change_text(before.lr, retry.lr) + ".");
  if (retry.warmup_updates != before.warmup_updates)
    found.advice.push_back(fmt::format("Warm up for {} updates.", retry.warmup_updates));
  if (before.lr_scheduler != Schedule::Decay::cosine)
    found.advice.emplace_back("Let the rate fall along a cosine.");
  if (found.advice.empty() && run.metrics.updates >= retry.max_update && run.epochs < 10)
    retry.max_update *= 3;
  if (retry.max_update != run.metrics.updates && !run.diverged_step) {
    retry.patience = 0;
    found.advice.push_back(fmt::format("Train for {} updates.", retry.max_update));
  }
  // The longer run reads its corpus many times.
  if (const double dropout = suited_dropout(run.corpus);
      retry.model.dropout < dropout && !found.advice.empty()) {
    retry.model.dropout = dropout;
    found.advice.push_back(fmt::format("Use a dropout of {}.", dropout));
  }
}

/// Puts back the settings under which hardly any model learns, and returns them as they were, as "dropout
/// 0.9".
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

void change_harmful_settings(RunConfig& retry, Diagnosis& found) {
  if (const std::vector<std::string> harmful = reset_harmful_settings(retry); !harmful.empty())
    found.advice.push_back(fmt::format("Train without {}.", join(harmful, " and ")));
}

/// Changes what the causes point to, and then the rate and the length.
void change_settings(const RunEvidence& run, RunConfig& retry, Diagnosis& found) {
  const bool text = run.config.data.text.used();
  if (std::exchange(retry.freeze_layers, false)) found.advice.emplace_back("Train without --freeze-layers.");
  change_harmful_settings(retry, found);
  // A model that cannot read its sources memorises its targets, and then that is not the first thing to mend.
  if (found.has(Cause::memorising) && !is_damaged(found) && found.verdict != Verdict::ignores_source) {
    // More dropout than this lowers the loss further, but the BLEU with it.
    const double dropout = text ? suited_dropout(run.corpus) : 0.3;
    if (retry.model.dropout >= dropout) return;
    retry.model.dropout = dropout;
    found.advice.emplace_back("More data would help most. Failing that, use dropout.");
    return;
  }

  if (const std::optional<std::string> fault = fault_of_scheme(run, retry, found)) {
    change_scheme(retry, found, *fault);
  } else if (!text) {
    change_rate(run, retry, found);
  }
  const bool has_stood_still = !text && run.metrics.updates >= kPlentyOfUpdates && !run.curve.is_falling();
  if (has_stood_still && found.advice.empty()) {
    if (retry.model.scheme == safe_scheme(retry)) return;
    change_scheme(retry, found, "More updates are unlikely to help.");
  }
  text ? change_schedule_for_text(run, retry, found) : change_length(run, retry, found);

  if (!run.scheme_changes() || retry.model.scheme != run.config.model.scheme) return;
  if (const std::optional<Index> t = run.first_unusable_step({run.metrics.updates, retry.max_update + 1})) {
    const double rate = retry.lr;
    change_scheme(retry, found, fmt::format("But the scheme is not finite at t = {}.", *t));
    if (text) retry.lr = std::min(rate, suited_rate(retry));
  }
}

/// The scheme and the model stay, so the rate and the length are all that there is to change.
void change_fine_tuning(const RunEvidence& run, RunConfig& retry, Diagnosis& found) {
  change_harmful_settings(retry, found);
  const Index one_pass = suited_updates(retry, run.corpus);
  const bool too_long = found.verdict == Verdict::collapsed && run.metrics.updates > 2 * one_pass;
  if (too_long || (!broke(found) && run.metrics.updates < one_pass)) {
    retry.max_update = one_pass;
    retry.warmup_updates = suited_warmup(one_pass);
    found.advice.push_back(fmt::format("Train for {} updates.", one_pass));
  }
  const double usual = suited_rate(retry);
  retry.lr = broke(found) && !too_long ? std::min(usual, to_digits(1, run.peak_rate() / 3)) : usual;
  if (retry.lr != run.config.lr) found.advice.push_back(rate_change_text(run.config.lr, retry.lr) + ".");
}

void advise(const RunEvidence& run, Diagnosis& found) {
  if (found.verdict == Verdict::diverged && !found.has(Cause::scheme_not_finite)) {
    const double suitable = run.config.is_fine_tuning() ? suited_rate(run.config) : suitable_rate(run, found);
    found.retry_lr = to_digits(1, std::min(suitable, run.peak_rate() / 10));
  }
  if (run.can_resume && found.retry_lr && !found.has(Cause::harmful_setting)) {
    found.advice.push_back(
        fmt::format("Lower the rate from {:g} to {:g}, and go on from the last healthy snapshot.",
                    run.config.lr, *found.retry_lr));
    found.command = resume_command(run.config, found.retry_lr);
    return;
  }
  RunConfig retry = run.config;
  (run.config.is_fine_tuning() ? change_fine_tuning : change_settings)(run, retry, found);
  if (!found.advice.empty()) {
    found.command = command_for(retry);
  } else if (run.config.is_fine_tuning()) {
    found.advice.emplace_back(
        "The rate and the length are the usual ones. Try other rates with sweep, or more text.");
  } else {
    found.advice.emplace_back(run.config.data.text.used()
                                  ? "No setting is likely to help. The model needs more text."
                                  : "No setting of the training is likely to help. Try a larger model.");
  }
}

}  // namespace

RunEvidence::RunEvidence(Evidence logs, const RunConfig& config) : Evidence(std::move(logs)), config(config) {
  warmup = config.warmup_updates;
  frozen_layers = config.freeze_layers;
  looped = config.model.is_looped();
  RunConfig harmless = config;
  harmful_settings = reset_harmful_settings(harmless);
  if (config.model.decoder_layers == 0) blind_guess = "without a source, from its position,";
  if (config.data.text.is_language_model()) blind_guess = "from its position alone";
}

double RunEvidence::peak_rate() const {
  const Index last = std::max<Index>(1, diverged_step.value_or(metrics.updates));
  return config.schedule().rate(std::clamp<Index>(config.warmup_updates, 1, last));
}

std::optional<double> RunEvidence::peak_update() const {
  // Outputs have an RMS of 1, so two unrelated ones differ by √2, however large the step was.
  if (metrics.first.empty() || !(metrics.first.front().model_update.value_or(0) < 0.8)) return std::nullopt;
  if (scheme_changes()) return std::nullopt;  // the output would change at a rate of 0 too
  const double first = metrics.first.front().model_update.value_or(0);
  if (first == 0) return std::nullopt;
  return first / config.schedule().rate(1) * peak_rate();
}

Diagnosis diagnose_and_advise(const RunEvidence& run) {
  Diagnosis found = diagnose(run);
  if (found.verdict != Verdict::trained) {
    advise(run, found);
  } else if (found.has(Cause::memorising)) {
    found.advice.emplace_back(run.config.model.dropout > 0 ? "Add data." : "Add data, or --dropout.");
  }
  return found;
}

void advise_in_general(Diagnosis& found) {
  if (broke(found) || (is_damaged(found) && found.first_bad_step > 1)) {
    found.advice.emplace_back("Lower the rate, or warm up for longer.");
  } else if (is_damaged(found)) {
    found.advice.emplace_back("Use a scheme whose layers start near the identity, such as DeepNorm.");
  }
}

}  // namespace deepnet::tools
