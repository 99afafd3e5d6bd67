#pragma once

// What a diagnosis rests on: a run's logs and, where they are known, a few more numbers.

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

/// The tokens of a sentence count as one vector from this token_similarity on.
inline constexpr double kAlike = 0.99;

/// The layers whose tokens are alike at one of a log's steps; none in a log that has no similarity.
std::vector<Index> collapsed_layers(const LayerLog& log, Index step_number);
/// Whether a stack's last layer is among those, so that the stack hands on one vector a sentence.
bool has_collapsed_stack(const LayerLog& log, Index step_number);
/// The layers that get no gradient to speak of.
std::vector<Index> vanished_layers(const LayerLog& log, Index step_number);

struct Evidence {
  MetricsDigest metrics{};
  LossCurve curve{};
  LayerLog layers{};
  std::optional<Index> diverged_step{};

  // The logs do not hold the rest.
  /// Dropout's noise tells the tokens apart in the log, however alike the model makes them. So a run that had
  /// any gives the token_similarity of its fresh and its final weights, measured without it.
  std::optional<LayerLog> without_dropout{};
  double loss = NAN;     ///< on validation
  bool held_out = true;  ///< otherwise that is of training pairs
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

/// What the logs in a folder hold.
Evidence read_evidence(const Path& folder);

/// The verdict and, for a failure, its causes. Run `tools/dev diagnosis` after changing a threshold.
Diagnosis diagnose(const Evidence& run);
/// Adds each cause that the evidence shows.
void find_causes(const Evidence& run, Diagnosis& found);

}  // namespace deepnet::tools
