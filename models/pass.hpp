#pragma once

// A Pass, and the Observer that it may carry through a Transformer.

#include "models/batch.hpp"
#include "models/config.hpp"
#include "models/layers/pass.hpp"

namespace deepnet {

/// One sublayer as backward passes it. The views are [tokens, dim], or as wide as all the streams, and last
/// only for the call.
template <Real T>
struct Observation {
  Index sublayer = 0;  ///< its position in Transformer::places()
  View<const T> layer_input;
  View<const T> input;
  View<const T> skip;  ///< the two terms of the sum, before their scales and dropout
  View<const T> branch;
  View<const T> output;
  View<const T> output_grad;
  double skip_scale = 1;
  double branch_scale = 1;
  std::optional<double> norm_input_squares;  ///< Σ x² of what entered the sublayer's last norm, if it has one
  Index norm_input_size = 0;                 ///< how many numbers that is
  Offsets sentences{};                       ///< which rows belong to which sentence
  MeanSum attention_entropy{};               ///< over the queries, if the observer wants it
  View<const T> mixing{};                    ///< from Sublayer::note_mixing; null if it was not called
  Index loop = 0;                            ///< of a looped model, from 0
  std::span<const Var<T>> earlier{};         ///< as in Sublayer::earlier()
};

/// Watches a model from outside. It is called during backward, so a recomputed value is seen once.
template <Real T>
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void see(const Observation<T>& observation) = 0;
  /// A layer's output, as a pass that records no gradient makes it. `earlier` is as in Sublayer::earlier().
  virtual void see_forward(Place /*place*/, Var<T> /*output*/, std::span<const Var<T>> /*earlier*/) {}
  /// What one loop of a looped model adds to a parameter's gradient.
  virtual void see_gradient(Index /*loop*/, Parameter /*parameter*/, View<const T> /*gradient*/) {}
  /// Whether to fill in Observation::attention_entropy, which costs a second pass over the attention scores.
  virtual bool wants_attention_entropy() const { return false; }
  /// Where an attention is to put the weights of its first head on the first sentence; null if they are not
  /// wanted.
  virtual std::vector<double>* attention_weights(Index /*sublayer*/) { return nullptr; }
};

}  // namespace deepnet
