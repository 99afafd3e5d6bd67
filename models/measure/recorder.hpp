#pragma once

#include "models/training/learner.hpp"

namespace deepnet {

/// What is known of a layer, or of a sublayer, after one step.
struct LayerFigures {
  Place place;
  double grad_norm = 0;  ///< L2, over all its parameters, before clipping
  double weight_norm = 0;
  double update_norm = 0;  ///< of the change in its weights; 0 if no update was made
  double output_rms = 0;
  std::optional<double> norm_input_rms{};  ///< of its last norm, if it has one
  double branch_ratio = 0;                 ///< ‖branch‖ / ‖skip‖ as they are added; a layer's largest
  double output_grad_norm = 0;             ///< layers only
  double turn_degrees = 0;                 ///< layers only, if asked for: the angle between input and output
  /// Layers only: the mean cosine between two tokens of one sentence, in the output. At 1 they are all alike.
  std::optional<double> token_similarity{};
  /// If asked for: 1 if attention is spread evenly, 0 if it picks one key. A layer's is its self-attention's.
  std::optional<double> attention_entropy{};
  /// From probe(), for the last stack's layers: the loss if the model ended after this one.
  std::optional<double> lens_loss{};
  /// If asked for, under a scheme that mixes streams. Multiply a token's matrices from here to the end of the
  /// stack: this is the product's largest sum of sizes in a row or a column, as a mean over the tokens.
  std::optional<double> stream_gain{};
};

struct TensorFigures {
  double grad_norm = 0;
  double weight_norm = 0;
  double update_norm = 0;
};

struct LayerStatistics {
  std::vector<LayerFigures> layers;     ///< the encoder's, then the decoder's
  std::vector<LayerFigures> sublayers;  ///< as in Transformer::places()
  std::vector<TensorFigures> tensors;   ///< as in Layout::tensors()

  /// The first layer whose output is not finite; failing that, where backward first met a bad gradient.
  std::optional<Place> first_non_finite() const;
};

/// Turns a step's gradients and activations into LayerStatistics. Pass it to Learner::step.
template <Real T = float>
class LayerRecorder final : public StepObserver<T> {
 public:
  /// Whether to measure turn_degrees, attention_entropy and stream_gain, which cost too much for every step.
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

  Transformer model_;
  Extras extras_;
  std::vector<std::unique_ptr<Shard>> shards_;
  Index active_shards_ = 0;
  std::vector<Sums> totals_;     // for each sublayer
  std::vector<double> message_;  // what is added over the ranks
  LayerStatistics statistics_;
};

}  // namespace deepnet
