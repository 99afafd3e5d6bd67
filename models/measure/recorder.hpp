#pragma once

#include "models/measure/measurements.hpp"
#include "models/training/learner.hpp"

namespace deepnet {

struct TensorStats {
  double grad_norm = 0;
  double weight_norm = 0;
  double update_norm = 0;
};

/// A looped model has rows for each loop. Their gradients are what that loop adds to the shared weights'.
struct LayerStatistics {
  std::vector<LayerStats> layers;     ///< the encoder's, then the decoder's
  std::vector<LayerStats> sublayers;  ///< as in Transformer::places()
  std::vector<TensorStats> tensors;   ///< as in Layout::tensors()
};

template <Real T>
class LoopGradients;

/// Turns a step's gradients and activations into LayerStatistics. Pass it to Learner::step.
template <Real T = float>
class LayerRecorder final : public StepObserver<T> {
 public:
  /// Whether to measure what only `probe` shows, such as attention_entropy. It costs too much for every step.
  enum class Extras { skip, measure };
  explicit LayerRecorder(Transformer model, Extras extras = Extras::skip);
  ~LayerRecorder() override;

  /// Of the last step that it watched.
  const LayerStatistics& statistics() const { return statistics_; }

  /// As in StepObserver.
  void begin(const Weights<T>& weights, Index shards) override;
  /// Between begin() and finish(): keeps what the shards have seen, so that they can go on to another batch.
  void keep_batch();
  Observer<T>& observer(Index shard) override;
  void finish(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
              Ranks& ranks) override;

 private:
  struct Sums;
  class Shard;

  bool has_own_input(Index sublayer) const;
  void count_loops(Ranks& ranks);
  void add_shards(std::vector<Sums>& sums) const;
  void add_activations(Ranks& ranks);
  void add_tensors(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
                   Ranks& ranks);
  double grad_norm(Index loop, Index tensor) const;
  void add_rows(Index loop, Index sublayer);
  void fill_parts();

  Transformer model_;
  Extras extras_;
  std::vector<std::unique_ptr<Shard>> shards_;
  Index active_shards_ = 0;
  Index loops_ = 1;
  std::unique_ptr<LoopGradients<T>> loop_gradients_;
  std::vector<Sums> kept_;       // of earlier batches
  std::vector<Sums> totals_;     // [loops, sublayers]
  std::vector<double> message_;  // what is added over the ranks
  LayerStatistics statistics_;
};

}  // namespace deepnet
