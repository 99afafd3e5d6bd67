#pragma once

#include "tools/data/dataset.hpp"
#include "tools/data/training_text.hpp"

namespace deepnet::tools {

/// Batches of text from files, in an order that follows from the seed and the epoch.
class Corpus final : public Dataset {
 public:
  Corpus(const DataConfig& config, Key key, const Vocabulary* given);
  void next(DataPosition& position, Batch& batch) override;
  std::unique_ptr<Dataset> rebatched(const DataConfig& config, Key key) const override;

 private:
  using Pair = TrainingText::Pair;

  /// Takes the limits on a batch and the key, and measures the first epoch's batches.
  void start(const DataConfig& config, Key key);
  void plan(Index epoch);

  std::shared_ptr<const TrainingText> text_;
  Index most_pairs_ = 0, most_tokens_ = 0;
  double temperature_;
  bool has_sources_;
  Key key_;

  Index planned_epoch_ = -1;
  std::vector<Pair> order_;
  std::vector<Range> batches_;  // in order_
  std::vector<Token> source_, target_;
};

/// How many pairs an epoch draws from corpora of these sizes: in proportion to size^(1/temperature).
std::vector<Index> sample_sizes(const std::vector<Index>& sizes, double temperature);

}  // namespace deepnet::tools
