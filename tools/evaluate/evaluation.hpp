#pragma once

#include "models/transformer.hpp"
#include "tools/data/dataset.hpp"
#include "tools/evaluate/scores.hpp"

namespace deepnet::tools {

/// The mean cross-entropy of the pairs' target tokens, with no dropout or smoothing.
template <Real T>
double mean_loss(const Transformer& model, const Weights<T>& weights, const Batch& pairs, Products products,
                 Range skipped_layers = {});

struct DirectionResult {
  double loss = 0;
  std::optional<Scores> scores{};
  std::vector<std::string> outputs{};
};

/// A validation. The overall figures are plain means over the directions.
struct Evaluation {
  std::vector<DirectionResult> directions;

  /// NaN for a score, if it was not decoded.
  double metric(Metric name) const;
  static double metric(const DirectionResult& result, Metric name);
  /// The metric, signed so that higher is better.
  double merit(Metric name) const { return name == Metric::loss ? -metric(name) : metric(name); }
};

/// With `decode`, also translates greedily and scores that.
Evaluation evaluate(const RunConfig& config, const Dataset& data, const Transformer& model,
                    const Weights<float>& weights, bool decode);

/// The same targets, each with another pair's source of about the same length, or exactly with `same_length`.
Batch with_shuffled_sources(const Batch& pairs, bool same_length);

/// The loss of a model that knows only how common each target token is.
double unigram_entropy(const Batch& pairs);

}  // namespace deepnet::tools
