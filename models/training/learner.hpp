#pragma once

#include "models/training/ranks.hpp"
#include "models/transformer.hpp"
#include "ops/optimizer.hpp"

namespace deepnet {

class StepProfile;

/// Watches whole steps, as an Observer watches one pass. The LayerRecorder is one.
template <Real T>
class StepObserver {
 public:
  virtual ~StepObserver() = default;

  virtual void begin(const Weights<T>& weights, Index shards) = 0;
  virtual Observer<T>& observer(Index shard) = 0;
  /// `optimizer` has measured its update, and is null if none was made.
  virtual void finish(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
                      Ranks& ranks) = 0;
};

struct TrainingOptions {
  Schedule schedule{};
  OptimizerConfig optimizer{};
  double label_smoothing = 0;
  Key dropout_key{};  ///< folded with each update's number
  /// The parts of a batch that run in parallel. The bits depend on it; 0 chooses by the batch and the cores.
  Index shards = 0;
  Index recompute = 0;  ///< as in Pass
  Products products = Products::automatic;
  ProductPrecision precision = ProductPrecision::f32;
};

struct StepResult {
  LossTotals totals;
  double rate = 0;
  double grad_norm = 0;  ///< before clipping
  bool finite = true;    ///< whether the loss and the gradient were; if not, nothing was changed

  /// Means over the target tokens, with and without label smoothing.
  double loss() const { return totals.mean_loss(); }
  double nll() const { return totals.mean_nll(); }
};

/// A model with its weights, gradients and optimizer, and the training step. Use it inside with_threads.
class Learner {
 public:
  /// With `ranks`, several processes share each batch.
  Learner(Transformer model, Weights<float> weights, const TrainingOptions& options = {},
          Ranks& ranks = Ranks::alone());

  /// Makes update `number`, counted from 1: forward, backward and the optimizer, on all threads. Pass a
  /// LayerRecorder to have it measure every layer, which changes no bit of the result.
  StepResult step(const Batch& batch, Index number, StepObserver<float>* recorder = nullptr);
  /// The loss and the gradient that step() would meet, with no update.
  StepResult trial(const Batch& batch, Index number);

  const Transformer& model() const { return model_; }
  Weights<float>& weights() { return weights_; }
  const Weights<float>& weights() const { return weights_; }
  /// As in Optimizer. With the weights, they are all that it takes to resume.
  std::span<Weights<float>> moments() { return optimizer_.moments(); }

  /// Where a step's time goes, once it is enabled.
  StepProfile& profile() { return *profile_; }

 private:
  /// Leaves the gradient of this rank's share of the batch in gradients_.
  LossTotals differentiate(const Batch& batch, Index number, StepObserver<float>* recorder,
                           StepProfile& profile);
  Index shards_for(const Batch& batch, Range pairs) const;
  void charge_network();

  Transformer model_;
  TrainingOptions options_;
  Ranks& ranks_;
  Weights<float> weights_;
  Gradients<float> gradients_;
  Optimizer<float> optimizer_;
  std::vector<LossTotals> shard_totals_;
  std::shared_ptr<StepProfile> profile_;
};

}  // namespace deepnet
