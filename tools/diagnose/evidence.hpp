#pragma once

// What a diagnosis rests on: a run's logs and, where they are known, a few more numbers.

#include "models/measure/forecast.hpp"
#include "tools/diagnose/diagnosis.hpp"
#include "tools/store/logs.hpp"

namespace deepnet::tools {

/// The training loss as means over a few updates each, which smooths away the luck of single batches.
struct LossCurve {
  struct Point {
    Index step = 0;  ///< in the middle of its updates
    double loss = 0;
    double lr = NAN;  ///< at that step
  };
  std::vector<Point> points;

  /// The curve must have points.
  Point lowest() const { return std::ranges::min(points, {}, &Point::loss); }
  /// Whether the last quarter is below the one before it, by more than twice the standard error.
  bool is_falling() const;
};

/// The least and the greatest, with any NaN left out.
std::pair<double, double> range_of(std::span<const double> values);
/// The layers whose tokens are alike at one of a log's steps; none in a log that has no similarity.
std::vector<Index> collapsed_layers(const LayerLog& log, Index step_number);
/// Whether a stack's last layer is among those, so that the stack hands on one vector a sentence.
bool has_collapsed_stack(const LayerLog& log, Index step_number);
/// The layers that get no gradient to speak of.
std::vector<Index> vanished_layers(const LayerLog& log, Index step_number);

/// After fewer, a healthy run can look like one that has failed.
inline constexpr Index kFewUpdates = 100;

struct Evidence {
  MetricsDigest metrics{};
  LossCurve curve{};
  LayerLog layers{};
  std::optional<Index> diverged_step{};

  /// Dropout's noise tells the tokens apart in the log, however alike the model makes them. So a run that had
  /// any gives the token_similarity measured without it: ours of its fresh and its final weights, and a
  /// watched one in its log.
  std::optional<LayerLog> without_dropout{};

  // The logs do not hold the rest.
  bool has_ended = false;  ///< only a run with no baselines needs this
  double loss = NAN;       ///< on validation
  bool held_out = true;    ///< otherwise that is of training pairs
  std::optional<Baselines> baselines{};
  const char* blind_guess = "without a source, from its position and the tokens before it,";
  double epochs = 0;  ///< how often a corpus was read
  Index warmup = 0;
  bool frozen_layers = false;
  bool looped = false;  ///< then the weights learn from any loop that the gradient reaches
  std::vector<std::string> harmful_settings{};  ///< such as "dropout 0.9"
  std::optional<Index> scheme_not_finite_at{};  ///< a t at which the scheme fails, whatever the weights

  const LayerLog& similarities() const { return without_dropout ? *without_dropout : layers; }
};

bool ends_alike(const Evidence& run);

/// What the logs in a folder hold.
Evidence read_evidence(const Path& folder);

/// The verdict and, for a failure, its causes. Run `tools/dev diagnosis` after changing a threshold.
Diagnosis diagnose(const Evidence& run);
/// The part of that for a run with no baselines.
Verdict judge_by_logs(const Evidence& run, Diagnosis& found);
bool is_seen_learning(const Evidence& run);

/// If the training loss was under `share` of a `baseline`, and has given up half of that lead or more: the
/// last point at which it was still near its lowest. A rise past `ceiling` counts for no more than one to it.
std::optional<LossCurve::Point> turning_point(const Evidence& run, double baseline, double share,
                                              double ceiling);
Verdict report_turn(const Evidence& run, const LossCurve::Point& turn, Diagnosis& found);

/// Adds each cause that the evidence shows.
void find_causes(const Evidence& run, Diagnosis& found);

}  // namespace deepnet::tools
