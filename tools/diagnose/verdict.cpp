#include "tools/diagnose/evidence.hpp"

#include <cmath>

namespace deepnet::tools {
namespace {

// A run is trained if its loss is below the blind one, and the right sources save it a little; or if they
// save it a lot, while it is still learning the targets' own language.
constexpr double kSomeUse = 0.1;  // nats
constexpr double kMuchUse = 0.35;

/// The shares of the two baselines that the loss must be under.
struct Bar {
  double blind, unigram;
};
constexpr Bar kUsualBar{.blind = 0.98, .unigram = 0.8};
/// For a stack whose tokens have collapsed. Its one vector still tells which tokens a source has, which
/// lowers the loss a little but translates nothing.
constexpr Bar kBarIfAlike{.blind = 0.85, .unigram = 0.6};

/// Of the blind loss. A training loss below this is taken to have used the sources.
constexpr double kOnceLearned = 0.88;

bool beats_baselines(const Evidence& run) {
  const Baselines& losses = *run.baselines;
  const Bar bar = ends_alike(run) ? kBarIfAlike : kUsualBar;
  const bool below_blind = run.loss < bar.blind * losses.blind;
  if (!losses.shuffled) return below_blind;
  const double saved = *losses.shuffled - run.loss;
  return (below_blind && saved >= kSomeUse) || (run.loss < bar.unigram * losses.unigram && saved >= kMuchUse);
}

bool is_memorising(const Evidence& run) {
  const double training_loss = run.metrics.recent(&MetricsRow::nll);
  return training_loss < run.baselines->blind && run.loss > (run.epochs >= 20 ? 1 : 2) * training_loss + 1;
}

/// A model that has memorised its corpus is too sure of its mistakes, so its loss can pass the baselines
/// while it still translates. Only the saving shows that.
bool is_overfitted_translator(const Evidence& run) {
  const std::optional<double> shuffled = run.baselines->shuffled;
  return is_memorising(run) && !ends_alike(run) && shuffled && *shuffled - run.loss >= kMuchUse;
}

const char* loss_name(const Evidence& run) {
  return run.held_out ? "validation loss" : "loss on training pairs, since none are held out,";
}

std::string comparison(const Evidence& run) {
  return fmt::format("The {} is {:.3f}. Guessing each token {} gives {:.3f}.", loss_name(run), run.loss,
                     run.blind_guess, run.baselines->blind);
}

/// A model that was trained before beats any guess, so it is judged against itself.
Verdict judge_fine_tuning(const Evidence& run, double start, Diagnosis& found) {
  constexpr double kNoChange = 0.002;  // a share of the loss
  found.evidence.push_back(
      fmt::format("The {} is {:.3f}. With the weights that it started from, it was {:.3f}.", loss_name(run),
                  run.loss, start));
  if (run.loss < (1 - kNoChange) * start) return Verdict::trained;
  return run.loss > (1 + kNoChange) * start ? Verdict::collapsed : Verdict::stalled;
}

Verdict judge(const Evidence& run, Diagnosis& found) {
  if (run.diverged_step) {
    found.evidence.push_back(
        fmt::format("At update {} the loss or the gradient was not finite{}.", *run.diverged_step,
                    run.layers.not_finite ? ", first in " + layer_text(*run.layers.not_finite) : ""));
    found.first_bad_step = run.diverged_step;
    found.first_bad_layer = run.layers.not_finite;
    return Verdict::diverged;
  }
  if (!run.baselines) return judge_by_logs(run, found);
  const Baselines& losses = found.baselines.emplace(*run.baselines);
  if (losses.start) return judge_fine_tuning(run, *losses.start, found);
  found.evidence.push_back(comparison(run));
  if (losses.shuffled)
    found.evidence.push_back(fmt::format("With the sources shuffled the loss is {:.3f}.", *losses.shuffled));
  if (beats_baselines(run) || is_overfitted_translator(run)) return Verdict::trained;

  if (const auto turn = turning_point(run, losses.blind, kOnceLearned, losses.unigram))
    return report_turn(run, *turn, found);
  if (ends_alike(run) && run.loss < losses.blind)
    found.evidence.emplace_back("That gain is too small to count, since the tokens are all alike.");
  const bool fluent = run.loss < (losses.unigram + losses.blind) / 2;
  const bool blind = losses.shuffled && *losses.shuffled - run.loss < kSomeUse;
  return fluent && blind ? Verdict::ignores_source : Verdict::stalled;
}

/// What "trained" would hide.
void add_caveats(const Evidence& run, Diagnosis& found) {
  if (run.loss >= run.baselines->blind) {
    found.evidence.emplace_back(
        found.has(Cause::memorising)
            ? "So it uses its sources, but is too sure of its mistakes to beat a guess without them."
            : "So it uses its sources, but is no better yet than a guess without them.");
  } else if (run.loss >= kOnceLearned * run.baselines->blind) {
    found.evidence.emplace_back("So it has learned, but little.");
  }
  if (run.curve.points.empty()) return;
  const LossCurve::Point lowest = run.curve.lowest();
  const double last = run.metrics.recent(&MetricsRow::nll);
  if (last - lowest.loss > run.baselines->unigram / 5) {
    found.evidence.push_back(
        fmt::format("It was better: the training loss was {:.2f} at update {}, and is now {:.2f}.",
                    lowest.loss, lowest.step, last));
    found.advice.emplace_back("Lower the rate, or let it fall with --lr-scheduler cosine.");
  }
}

}  // namespace

std::optional<LossCurve::Point> turning_point(const Evidence& run, double baseline, double share,
                                              double ceiling) {
  if (run.curve.points.empty()) return std::nullopt;
  const double lowest = run.curve.lowest().loss;
  const double last = run.metrics.recent(&MetricsRow::nll);
  if (!(lowest < share * baseline && last > (lowest + baseline) / 2)) return std::nullopt;
  const double near = lowest + (std::min(last, ceiling) - lowest) / 10;
  return *std::find_if(run.curve.points.rbegin(), run.curve.points.rend(),
                       [&](const LossCurve::Point& point) { return point.loss <= std::max(near, lowest); });
}

Verdict report_turn(const Evidence& run, const LossCurve::Point& turn, Diagnosis& found) {
  found.evidence.push_back(fmt::format(
      "It had learned: the training loss was {:.2f} at update {}{}, and then rose to {:.3g}.", turn.loss,
      turn.step, std::isnan(turn.lr) ? "" : fmt::format(", at a rate of {:.2g}", turn.lr),
      run.metrics.recent(&MetricsRow::nll)));
  found.first_bad_step = turn.step;
  return Verdict::collapsed;
}

Diagnosis diagnose(const Evidence& run) {
  Diagnosis found;
  found.updates = run.metrics.updates;
  found.verdict = judge(run, found);
  if (found.baselines && is_memorising(run)) {
    found.causes.push_back(Cause::memorising);
    found.evidence.push_back(fmt::format("The training loss is far lower, {:.3f}: the model is memorising.",
                                         run.metrics.recent(&MetricsRow::nll)));
  }
  if (found.baselines && found.baselines->start)
    return found;  // a trained model's layers need not look like a fresh one's
  // A model that learns may make a sentence's tokens alike, as when they share one answer.
  if (found.verdict == Verdict::undecided && is_seen_learning(run)) return found;
  (found.verdict == Verdict::trained ? add_caveats : find_causes)(run, found);
  return found;
}

}  // namespace deepnet::tools
