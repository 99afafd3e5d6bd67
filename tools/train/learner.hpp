#pragma once

#include "ops/optimizer.hpp"
#include "tools/config/run_config.hpp"
#include "tools/diagnostics/recorder.hpp"
#include "tools/train/profile.hpp"

namespace deepnet::tools {

struct StepResult {
  LossTotals totals;
  double rate = 0;
  double grad_norm = 0;  ///< before clipping
  bool finite = true;    ///< if not, nothing was changed

  double loss() const { return totals.loss / static_cast<double>(totals.tokens); }
  double nll() const { return totals.nll / static_cast<double>(totals.tokens); }
};

/// The numbers that part `part` of `parts` holds.
std::span<float> part_of(Weights<float>& all, Index part, Index parts);

/// A model with its weights and optimizer, and the training step itself.
class Learner {
 public:
  /// In a `cluster`, each rank takes a share of every batch, and keeps the moments of a part of the weights.
  Learner(const RunConfig& config, Transformer model, Weights<float> weights, Index recompute,
          Cluster* cluster);
  Index recompute() const { return recompute_; }

  /// Forward, backward and the update. With `measured`, also brings figures() up to date.
  StepResult step(const Batch& batch, Index number, bool measured);
  /// The loss and the gradient that step() would meet, with no update.
  StepResult trial(const Batch& batch, Index number);
  const Recorder<float>& figures() const { return recorder_; }

  /// After the last step: frees the gradients, their tapes and the moments, for the decoder's cache in the
  /// final validation.
  void end_training();

  /// The mean time of a step, by op, as one thread would see it. Empty unless the config asks for it.
  Profile profile() const;
  /// Charges what the calling thread does next to `part` in the profile; nullptr to nothing.
  void charge(const char* part) { outside_shards_.enter(part, false); }

  const Transformer model;
  Weights<float> weights;
  std::optional<Gradients<float>> gradients;  ///< until end_training()
  Optimizer<float> optimizer;

 private:
  LossTotals differentiate(const Batch& batch, Index number, bool measured, bool profiled);
  void sum_over_ranks(LossTotals& totals);

  Cluster* cluster_;
  Schedule schedule_;
  Key dropout_key_;
  double smoothing_;
  Index recompute_;
  Products products_;
  Index steps_ = 0;
  Recorder<float> recorder_;
  std::vector<LossTotals> totals_;  // for each shard
  std::vector<Profile> profiles_;   // too
  Profile outside_shards_;
};

}  // namespace deepnet::tools
