#pragma once

#include <optional>

#include "engine/parameters.hpp"
#include "models/batch.hpp"
#include "models/config.hpp"

namespace deepnet {

/// One sublayer as backward passes it. The views are [tokens, dim], and last only for the call.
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
};

/// Watches a model from outside. It is called during backward, so a recomputed value is seen once.
template <Real T>
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void see(const Observation<T>& observation) = 0;
};

/// What one run through a model works with. The things it refers to must last until backward has ended.
template <Real T>
struct Pass {
  Tape<T>& tape;
  const Weights<T>& weights;
  GradientSink<T>* sink = nullptr;   ///< receives the parameters' gradients
  Observer<T>* observer = nullptr;   ///< sees every sublayer
  std::optional<Key> dropout_key{};  ///< without one there is no dropout
  Index recompute = 0;               ///< a checkpoint every so many layers; 0: keep every activation
  Range skipped_layers{};            ///< left out, counting the encoder's layers first and then the decoder's

  /// Puts a parameter on the tape.
  Var<T> operator[](Parameter parameter) const { return weights.on(tape, parameter, sink); }
};

}  // namespace deepnet
