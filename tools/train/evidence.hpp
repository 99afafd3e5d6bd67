#pragma once

// What a diagnosis rests on: the run's logs, and losses on the validation set. It reads no translation.

#include "tools/data/dataset.hpp"
#include "tools/io/run_logs.hpp"
#include "tools/store/summary.hpp"

namespace deepnet::tools {

/// The training loss as means over a few updates each, which smooths away the luck of single batches.
struct LossCurve {
  struct Point {
    Index step = 0;  ///< in the middle of its updates
    double loss = 0;
  };
  std::vector<Point> points;

  /// The curve must have points.
  Point lowest() const { return std::ranges::min(points, {}, &Point::loss); }
  /// Whether the last quarter is below the one before it, by more than twice the standard error.
  bool is_falling() const;
};
LossCurve read_loss_curve(const Path& folder, Index updates);

/// The tokens of a sentence count as one vector from this token_similarity on.
inline constexpr double kAlike = 0.99;

/// The layers whose tokens are alike at one of a log's steps; none in a log that has no similarity.
std::vector<Index> collapsed_layers(const LayerLog& log, Index step_number);
/// Whether a stack's last layer is among those, so that the stack hands on one vector a sentence.
bool has_collapsed_stack(const LayerLog& log, Index step_number);
/// The layers that get no gradient to speak of.
std::vector<Index> vanished_layers(const LayerLog& log, Index step_number);

/// The steps of layers.csv that a diagnosis looks at: the ends, and those at which trouble comes or goes.
LayerLog read_telling_steps(const Path& folder);

struct Evidence {
  const RunConfig& config;
  MetricsDigest metrics;
  LossCurve curve;
  LayerLog layers;
  /// Dropout's noise tells the tokens apart in the log, however alike the model makes them. So a run that had
  /// any gives the token_similarity of its fresh and its final weights, measured without it.
  std::optional<LayerLog> without_dropout{};
  double loss = NAN;  ///< on validation
  Baselines baselines{};
  std::optional<Index> diverged_step{};
  std::optional<Place> non_finite_layer{};
  bool can_resume = false;  ///< it diverged, and left a healthy snapshot
  CorpusSize corpus{};
  bool held_out = true;  ///< otherwise `loss` is of training pairs
  /// Only for a scheme that changes during training: the first t at which it is not finite, whatever the
  /// weights.
  std::function<std::optional<Index>(Range steps)> first_unusable_step{};

  /// How often the corpus was read; 0 for a toy task.
  double epochs() const {
    return corpus.tokens > 0 ? metrics.tokens / static_cast<double>(corpus.tokens) : 0;
  }
  const LayerLog& similarities() const { return without_dropout ? *without_dropout : layers; }
  bool scheme_changes() const { return static_cast<bool>(first_unusable_step); }

  /// The highest learning rate of the updates that were made.
  double peak_rate() const;
  /// The model update that one step at that rate would make on the fresh model, scaled from the first step's.
  /// Nothing if the first was not measured, or cannot be scaled.
  std::optional<double> peak_update() const;
  /// Whether the first step moved the output too far to scale from.
  bool first_update_saturated() const;
};

}  // namespace deepnet::tools
