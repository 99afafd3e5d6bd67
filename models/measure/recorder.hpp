#pragma once

#include "models/measure/layer_statistics.hpp"
#include "models/training/step_observer.hpp"
#include "models/transformer.hpp"

namespace deepnet {

/// Turns a step's gradients and activations into LayerStatistics. Pass it to Learner::step.
template <Real T = float>
class LayerRecorder final : public detail::StepObserver<T> {
 public:
  /// Measuring turn_degrees costs one more pass over each layer's output.
  enum class Turns { skip, measure };
  explicit LayerRecorder(Transformer model, Turns turns = Turns::skip);
  ~LayerRecorder() override;

  /// Of the last step that it watched.
  const LayerStatistics& statistics() const { return statistics_; }

  /// For deepnet's own use.
  void begin(const Weights<T>& weights, Index shards) override;
  Observer<T>& observer(Index shard) override;
  void finish(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
              detail::Ranks& ranks) override;

 private:
  struct Sums;
  class Shard;

  bool starts_stack(Index sublayer) const;
  void add_activations(detail::Ranks& ranks);
  void add_tensors(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
                   detail::Ranks& ranks);
  void fill_layers();

  Transformer model_;
  Turns turns_;
  std::vector<std::unique_ptr<Shard>> shards_;
  Index active_shards_ = 0;
  std::vector<Sums> totals_;     // for each sublayer
  std::vector<double> message_;  // what is added over the ranks
  LayerStatistics statistics_;
};

}  // namespace deepnet
