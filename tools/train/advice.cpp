// The one command to try after a failure: the same data and depth, at a rate that suits the model.

#include <cmath>

#include "tools/io/console.hpp"
#include "tools/io/text.hpp"
#include "tools/train/diagnosis.hpp"

namespace deepnet::tools {
namespace {

/// The model update of one step at a good rate. It is much the same for every scheme, depth and optimizer.
constexpr double kGoodUpdate = 0.3;
/// With so many layers collapsed before the first update, Post-Norm learned next to nothing at any rate.
constexpr Index kHopelessLayers = 16;
constexpr Index kWarmup = 50;
constexpr Index kEnoughUpdates = 600;

double to_one_digit(double rate) { return parse_real(fmt::format("{:.0e}", rate)).value_or(rate); }

/// The highest rate worth advising, since the first step understates a scheme that starts as the identity.
double highest_rate(const RunConfig& config) {
  if (config.optimizer == OptimizerConfig::Kind::sgd) return 0.3;
  return 3e-3 * std::min(1.0, 64 / static_cast<double>(config.model.dim));
}

double suitable_rate(const Evidence& run, const Diagnosis& found) {
  const double highest = highest_rate(run.config);
  const std::optional<double> update = run.peak_update();
  double rate = highest / 10;
  if (update) rate = std::clamp(run.peak_rate() * kGoodUpdate / *update, highest / 30, highest);
  const bool broke = found.verdict == Verdict::collapsed || found.verdict == Verdict::diverged ||
                     found.has(Cause::exploding_update);
  if (broke) rate = std::min(rate, run.peak_rate() / 3);
  return to_one_digit(rate);
}

bool needs_another_scheme(const Evidence& run, const Diagnosis& found) {
  const LayerLog& log = run.layers;
  const bool damaged = found.has(Cause::collapsed_tokens) || found.has(Cause::vanished_gradients) ||
                       found.verdict == Verdict::diverged;
  const bool sees_fresh_model = !log.steps.empty() && log.steps.front() == 1 && run.config.weights.empty();
  if (!damaged || !sees_fresh_model) return false;
  const bool never_finite = run.diverged_step == 1;
  return never_finite || length(collapsed_layers(log, 0)) >= kHopelessLayers;
}

/// The flags that repeat `config`: its model, data, rate and length, and whatever else is not a default.
std::string command_for(RunConfig config) {
  RunConfig usual;
  usual.data = {.toy = {.task = config.data.toy.task}, .text = config.data.text};
  usual.data.resolve();
  usual.data.text = {};
  usual.shards = config.shards;  // which the run chose for itself, most often
  const Settings defaults = usual.settings();
  const Settings settings = config.settings();
  const auto is_default = [&](const std::string& name) {
    return find_setting(settings, name).text() == find_setting(defaults, name).text();
  };
  std::vector<std::string> always{"scheme", "encoder-layers", "decoder-layers", "task",
                                  "lr",     "warmup-updates", "max-update"};
  // The default of each of these depends on the other.
  for (const auto& [one, other] : {std::pair("min-length", "max-length"), {"batch-size", "max-tokens"}}) {
    if (!is_default(one) || !is_default(other)) always.insert(always.end(), {one, other});
  }

  std::string command = "deepnet train";
  for (const Setting& setting : settings) {
    if (setting.persistence == Persistence::local || setting.text().empty()) continue;
    if (is_default(setting.name) && std::ranges::count(always, setting.name) == 0) continue;
    command += " --" + setting.name;
    if (setting.is_list()) {
      for (const std::string& word : *std::get<std::vector<std::string>*>(setting.value))
        command += " " + shell_quoted(word);
    } else if (!setting.is_switch()) {
      command += (setting.text().starts_with('-') ? "=" : " ") + shell_quoted(setting.text());
    }
  }
  return command;
}

void change_scheme(RunConfig& retry, Diagnosis& found) {
  found.advice.emplace_back(
      "No rate or warm-up is likely to help much, since the harm is done before the first update. Use a "
      "scheme whose layers start near the identity.");
  const bool adam = retry.optimizer != OptimizerConfig::Kind::sgd;
  retry.model.scheme = adam ? "deepnorm-adam" : "deepnorm";
  retry.model.alpha = retry.model.beta = std::nullopt;
  retry.model.custom = {};
  retry.lr = to_one_digit(highest_rate(retry) / (adam ? 1 : 3));
}

void change_rate(const Evidence& run, RunConfig& retry, Diagnosis& found) {
  const double rate = suitable_rate(run, found);
  const bool near_enough = rate >= retry.lr / 2 && rate <= 2 * retry.lr;
  if (near_enough) return;
  std::string advice =
      fmt::format("{} the rate from {:g} to {:g}", rate < retry.lr ? "Lower" : "Raise", retry.lr, rate);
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
void change_length(const Evidence& run, RunConfig& retry, Diagnosis& found) {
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

}  // namespace

void advise(const Evidence& run, Diagnosis& found) {
  if (found.verdict == Verdict::diverged)
    found.retry_lr = to_one_digit(std::min(suitable_rate(run, found), run.peak_rate() / 10));
  if (run.can_resume && found.retry_lr) {
    found.advice.push_back(
        fmt::format("Lower the rate from {:g} to {:g}, and go on from the last healthy snapshot.",
                    run.config.lr, *found.retry_lr));
    found.command = fmt::format("deepnet train --resume --save-dir {} --lr {:g}",
                                shell_quoted(run.config.save_dir), *found.retry_lr);
    return;
  }

  RunConfig retry = run.config;
  if (found.has(Cause::frozen_layers)) {
    retry.freeze_layers = false;
    found.advice.emplace_back("Train without --freeze-layers.");
  }
  if (found.has(Cause::memorising)) {
    retry.model.dropout = std::max(retry.model.dropout, 0.3);
    found.advice.emplace_back("More data would help most. Failing that, use dropout.");
  } else if (needs_another_scheme(run, found)) {
    change_scheme(retry, found);
  } else {
    change_rate(run, retry, found);
  }
  change_length(run, retry, found);
  found.command = command_for(retry);
}

}  // namespace deepnet::tools
