// The verdict on a run that has no validation baselines. A model can lower its loss without reading its
// input, so logs can show a failure, but never that a run has trained.

#include "tools/diagnose/evidence.hpp"

namespace deepnet::tools {
namespace {

/// Of the first loss. A training loss below this is taken to have learned something.
constexpr double kOnceFell = 0.6;
// Shares of the blind loss that the right input saves.
constexpr double kNoGain = 0.03;
constexpr double kClearGain = 0.1;
constexpr double kGainWithoutSource = 0.5;  // more than a target's own start tells of its next token

double first_loss(const Evidence& run) { return run.metrics.first.front().nll; }
double last_loss(const Evidence& run) { return run.metrics.recent(&MetricsRow::nll); }

/// The better of the last two, since one batch is noisy. Nothing if they say nothing of the run's end.
std::optional<MetricsRow> latest_gain(const Evidence& run) {
  std::optional<MetricsRow> best;
  for (const MetricsRow& row : run.metrics.last_gains) {
    const bool is_recent = 2 * row.step >= run.metrics.updates;
    if (is_recent && (!best || row.gain_share() > best->gain_share())) best = row;
  }
  return best;
}

/// Whether it has begun to learn since the gain was last measured.
bool has_fallen_since(const Evidence& run, const MetricsRow& measured) {
  const auto then = std::ranges::lower_bound(run.curve.points, measured.step, {}, &LossCurve::Point::step);
  return then != run.curve.points.end() &&
         last_loss(run) < (1 - kClearGain) * std::min(then->loss, measured.blind_loss.value_or(0));
}

bool ends_damaged(const Evidence& run) {
  const Index steps = length(run.layers.steps);
  return ends_alike(run) || (steps > 1 && !run.looped && !vanished_layers(run.layers, steps - 1).empty());
}

/// Whether a decoder reads an encoder that gives it one vector a sentence.
bool has_mute_encoder(const Evidence& run) {
  constexpr double kSame = 0.999;  // a deep Pre-Norm encoder can work at kAlike
  const LayerLog& log = run.similarities();
  const Index encoder = log.encoder_layers();
  return encoder > 0 && encoder < log.layers() && log.columns.contains("token_similarity") &&
         log.row("token_similarity", length(log.steps) - 1)[encoder - 1] >= kSame;
}

/// A healthy run, too, starts by learning only how common each token is.
bool has_had_time(const Evidence& run) {
  constexpr Index kFewIfDamaged = 30;
  const Index updates = run.metrics.updates;
  if (run.has_ended && updates >= kFewUpdates) return true;
  return !run.curve.is_falling() && updates >= (ends_damaged(run) ? kFewIfDamaged : kFewUpdates);
}

std::optional<LossCurve::Point> turn_in_logs(const Evidence& run) {
  const double first = first_loss(run);
  if (run.metrics.last_gains.empty()) return turning_point(run, first, kOnceFell, first);
  if (run.metrics.best_gain_share < kClearGain) return std::nullopt;
  const double blind = run.metrics.last_gains.back().blind_loss.value_or(first);
  return turning_point(run, blind, 1 - kClearGain, blind);
}

}  // namespace

bool is_seen_learning(const Evidence& run) {
  if (run.metrics.rows == 0) return false;
  if (const std::optional<MetricsRow> gain = latest_gain(run))
    return gain->gain_share() >= kNoGain || has_fallen_since(run, run.metrics.last_gains.back());
  return last_loss(run) < kOnceFell * first_loss(run) &&
         (run.curve.is_falling() || !ends_damaged(run) || last_loss(run) < kClearGain * first_loss(run));
}

Verdict judge_by_logs(const Evidence& run, Diagnosis& found) {
  if (run.metrics.rows == 0) {
    found.evidence.emplace_back("No loss is logged.");
    return Verdict::undecided;
  }
  if (const auto turn = turn_in_logs(run)) return report_turn(run, *turn, found);
  const bool falling = run.curve.is_falling();
  found.evidence.push_back(fmt::format("The training loss went from {:.3f} to {:.3f}{}.", first_loss(run),
                                       last_loss(run), falling ? ", and was still falling" : ""));
  const std::optional<MetricsRow> gain = latest_gain(run);
  if (gain) {
    found.evidence.push_back(fmt::format(
        "At update {}, the predictions made for other inputs had a loss of {:.3f}, and the right ones saved "
        "{:.0f}% of it.",
        gain->step, gain->blind_loss.value_or(NAN), std::max(0.0, 100 * gain->gain_share())));
  }
  if (gain && has_had_time(run)) {
    if (!is_seen_learning(run)) {
      found.evidence.emplace_back("So the model hardly uses its input.");
      return Verdict::stalled;
    }
    if (has_mute_encoder(run) && gain->gain_share() < kGainWithoutSource) return Verdict::ignores_source;
  } else if (has_had_time(run) && !falling) {
    const bool stood_still = last_loss(run) >= first_loss(run) - kNoGain * std::abs(first_loss(run));
    if (stood_still || (ends_damaged(run) && last_loss(run) > kOnceFell * first_loss(run)))
      return Verdict::stalled;
  }
  found.evidence.emplace_back(
      gain && !is_seen_learning(run) ? "It is too early to tell: a healthy run, too, starts like that."
      : gain ? "So it uses its input. The logs have no held-out baseline to say how well."
             : "The logs have no baseline to say whether that is good.");
  return Verdict::undecided;
}

}  // namespace deepnet::tools
