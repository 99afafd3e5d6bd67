#include "tools/train/diagnosis.hpp"

#include <cmath>

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

constexpr double kLearnedShare = 0.97;  // of the unigram loss, below which something has been learned
constexpr double kSourceWorth = 0.03;   // nats that the right source must save
constexpr double kVanished = 1e-5;      // of the same step's largest layer gradient
constexpr double kFrozen = 1e-6;        // and so small that Adam's epsilon, too, stops the layer
constexpr double kExploded = 0.5;       // a model update, against outputs whose RMS is about 1
constexpr double kGrown = 3;            // a norm's input, against its first value
constexpr Index kFewUpdates = 100;

Place place_of(const LayerLog& log, Index column) {
  return column < log.encoder_layers ? Place{Stack::encoder, column}
                                     : Place{Stack::decoder, column - log.encoder_layers};
}

std::string text_of(const Place& place) {
  return fmt::format("{} layer {}", name_of(place.stack), place.layer);
}

/// The first link of DeepNet's chain: the output moves a long way in the first few updates.
bool find_explosion(const Evidence& run, Diagnosis& found) {
  for (Index i = 0; i < std::min<Index>(5, length(run.metrics.first)); ++i) {
    const double update = run.metrics.first[i].model_update.value_or(0);
    if (!(update >= kExploded)) continue;
    found.first_bad_step = run.metrics.first[i].step;
    found.evidence.push_back(
        fmt::format("The model update exploded: by update {} the output had moved by {:.2f} RMS.",
                    *found.first_bad_step, update));
    return true;
  }
  return false;
}

/// The first layer whose norm's input has grown, at one of the log's steps.
std::optional<Index> grown_layer(const LayerLog& log, Index s) {
  for (Index layer = 0; s > 0 && layer < log.layers; ++layer) {
    if (log.row("norm_input_rms", s)[layer] >= kGrown * log.row("norm_input_rms", 0)[layer]) return layer;
  }
  return std::nullopt;
}

/// The second: the inputs of the norms grow, and a norm divides the gradient by the size of its input.
void find_growth(const LayerLog& log, Diagnosis& found) {
  for (Index s = 1; s < length(log.steps); ++s) {
    const std::optional<Index> layer = grown_layer(log, s);
    if (!layer) continue;
    found.evidence.push_back(fmt::format("Norm inputs grew: in {}, from {:.3g} to {:.3g} RMS by update {}.",
                                         text_of(place_of(log, *layer)), log.row("norm_input_rms", 0)[*layer],
                                         log.row("norm_input_rms", s)[*layer], log.steps[s]));
    return;
  }
}

bool has_vanished(double norm, double largest) { return norm < std::min(kVanished * largest, kFrozen); }

bool any_vanished(std::span<const double> norms) {
  const double largest = *std::max_element(norms.begin(), norms.end());
  return std::ranges::any_of(norms, [&](double norm) { return has_vanished(norm, largest); });
}

/// The third. It looks at whole layers, so the key bias, whose gradient is zero by construction, is no alarm.
bool find_vanishing(const LayerLog& log, Diagnosis& found) {
  for (Index s = 0; s < length(log.steps); ++s) {
    const std::span<const double> norms = log.row("grad_norm", s);
    const double largest = *std::max_element(norms.begin(), norms.end());
    const auto vanished = [&](double norm) { return has_vanished(norm, largest); };
    const auto last = std::find_if(norms.rbegin(), norms.rend(), vanished);
    if (last == norms.rend()) continue;
    if (!any_vanished(log.row("grad_norm", length(log.steps) - 1))) return false;  // it recovered

    const Place place = place_of(log, norms.rend() - last - 1);
    const double smallest = *std::min_element(norms.begin(), norms.end());
    found.evidence.push_back(
        fmt::format("Gradients vanished: at update {}, {} of {} layers had under {:.1e}, "
                    "from {} down; the smallest {}.",
                    log.steps[s], std::ranges::count_if(norms, vanished), log.layers,
                    std::min(kVanished * largest, kFrozen), text_of(place),
                    smallest == 0 ? "underflowed" : fmt::format("was {:.1e}", smallest)));
    found.first_bad_step = std::min(found.first_bad_step.value_or(log.steps[s]), log.steps[s]);
    found.first_bad_layer = place;
    return true;
  }
  return false;
}

void explain_failure(const Evidence& run, Diagnosis& found) {
  const bool exploded = find_explosion(run, found);
  find_growth(run.layers, found);
  const bool vanished = find_vanishing(run.layers, found);
  if (run.config.freeze_layers) {
    found.evidence.emplace_back("The layers were frozen, so only the embeddings and the output could learn.");
    found.advice.emplace_back("Train without --freeze-layers.");
  } else if (exploded || vanished) {
    found.advice.push_back(fmt::format(
        "Make the first updates smaller: a lower --lr than {:g}, or more --warmup-updates than {}.",
        run.config.lr, run.config.warmup_updates));
    found.advice.emplace_back(
        "Use a scheme whose update does not grow with depth: `deepnet verify` compares them.");
  } else {
    found.evidence.emplace_back("The first updates were small, and every layer still has a gradient.");
    found.advice.push_back(
        fmt::format("Train for longer, or try other rates than {:g}: `deepnet sweep` runs a grid of them.",
                    run.config.lr));
  }
}

/// A tenth of the highest rate that the run reached, to one digit, and no more than the optimizer usually
/// bears.
double retry_rate(const Evidence& run) {
  const double usual = run.config.optimizer == OptimizerConfig::Kind::sgd ? 0.1 : 5e-4;
  const Index highest_at =
      std::clamp<Index>(run.config.warmup_updates, 1, std::max<Index>(*run.diverged_step, 1));
  const double rate = std::min(usual, run.config.schedule().rate(highest_at) / 10);
  return parse_real(fmt::format("{:.0e}", rate)).value_or(rate);
}

Verdict judge(const Evidence& run, Diagnosis& found) {
  if (run.diverged_step) {
    found.evidence.push_back(
        fmt::format("At update {} the loss or the gradient was not finite{}.", *run.diverged_step,
                    run.non_finite_layer ? ", first in " + text_of(*run.non_finite_layer) : ""));
    find_explosion(run, found);
    find_growth(run.layers, found);
    found.first_bad_step = run.diverged_step;
    found.first_bad_layer = run.non_finite_layer;
    found.advice.push_back(
        fmt::format("Lower --lr from {:g}, lengthen --warmup-updates, or set --clip-norm 1.", run.config.lr));
    found.retry_lr = retry_rate(run);
    return Verdict::diverged;
  }
  found.evidence.push_back(
      fmt::format("The validation loss is {:.3f}; knowing only how common each token is gives {:.3f}.",
                  run.loss, run.unigram_loss));
  const double training_loss = run.metrics.recent(&MetricsRow::nll);
  if (!(std::fmin(run.loss, training_loss) < kLearnedShare * run.unigram_loss)) {
    explain_failure(run, found);
    return Verdict::stalled;
  }
  if (run.loss > 2 * training_loss + 1) {
    found.evidence.push_back(
        fmt::format("The training loss is far lower, {:.3f}: the model is memorising.", training_loss));
    found.advice.emplace_back("Add data, or --dropout.");
  }
  if (!run.shuffled_loss) return Verdict::trained;
  found.evidence.push_back(fmt::format("With the sources shuffled the loss is {:.3f}.", *run.shuffled_loss));
  if (*run.shuffled_loss - run.loss >= kSourceWorth) return Verdict::trained;
  explain_failure(run, found);
  return Verdict::ignores_source;
}

}  // namespace

LayerLog read_telling_steps(const Path& folder) {
  bool grown = false;
  bool vanished = false;
  return read_layers(folder, [&](const LayerLog& log) {
    const Index s = length(log.steps) - 1;
    const bool first_growth = !grown && grown_layer(log, s);
    const bool first_vanishing = !vanished && any_vanished(log.row("grad_norm", s));
    grown = grown || first_growth;
    vanished = vanished || first_vanishing;
    return s == 0 || first_growth || first_vanishing;
  });
}

Diagnosis diagnose(const Evidence& evidence) {
  Diagnosis found;
  found.updates = evidence.metrics.updates;
  found.verdict = judge(evidence, found);
  if (found.updates < kFewUpdates && found.verdict != Verdict::trained &&
      found.verdict != Verdict::diverged) {
    found.evidence.push_back(fmt::format(
        "{} updates are too few to be sure: a healthy run can look like this so early.", found.updates));
  }
  return found;
}

}  // namespace deepnet::tools
