#pragma once

#include "models/measure/measurements.hpp"
#include "models/training/learner.hpp"

namespace deepnet {

struct TensorStats {
  double grad_norm = 0;
  double weight_norm = 0;
  double update_norm = 0;
};

struct LayerStatistics {
  std::vector<LayerStats> layers;     ///< the encoder's, then the decoder's
  std::vector<LayerStats> sublayers;  ///< as in Transformer::places()
  std::vector<TensorStats> tensors;   ///< as in Layout::tensors()
};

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
  Observer<T>& observer(Index shard) override;
  void finish(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
              Ranks& ranks) override;

 private:
  struct Sums;
  class Shard;

  bool starts_stack(Index sublayer) const;
  void add_activations(Ranks& ranks);
  void add_tensors(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
                   Ranks& ranks);
  void fill_layers();
  void fill_parts();

  Transformer model_;
  Extras extras_;
  std::vector<std::unique_ptr<Shard>> shards_;
  Index active_shards_ = 0;
  std::vector<Sums> totals_;     // for each sublayer
  std::vector<double> message_;  // what is added over the ranks
  LayerStatistics statistics_;
};

}  // namespace deepnet
