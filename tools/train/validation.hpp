#pragma once

#include "tools/io/console.hpp"
#include "tools/store/snapshot.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {

/// A validation.
struct Evaluation {
  struct Direction {
    std::string name;  ///< empty unless the model is multilingual
    MetricValues values{};
    std::vector<std::string> outputs{};
  };
  std::vector<Direction> directions;

  /// The plain mean over the directions.
  MetricValues mean() const;
};

/// `loss_and_scores` also translates greedily, and scores that.
enum class Measure { loss, loss_and_scores };
inline Measure measure_for(Metric metric) {
  return metric == Metric::loss ? Measure::loss : Measure::loss_and_scores;
}

Evaluation evaluate(const StoredModel& stored, const std::vector<ValidationSet>& sets, Measure measure,
                    const StageCallback& on_stage = ignore_stage);

/// The same targets, each with another pair's source of about the same length, or exactly with `same_length`.
Batch with_shuffled_sources(const Batch& pairs, bool same_length);

}  // namespace deepnet::tools
