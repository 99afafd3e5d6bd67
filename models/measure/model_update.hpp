#pragma once

#include "models/transformer.hpp"

namespace deepnet {

/// DeepNet's model update, ‖F(x, θ) − F(x, θ₀)‖, as the RMS change of the last stack's output on a fixed x.
template <Real T = float>
class ModelUpdate {
 public:
  ModelUpdate(Transformer model, Batch x, const Weights<T>& initial, Products products = Products::automatic);
  /// Goes on from another's initial_output(), as a resumed run does.
  ModelUpdate(Transformer model, Batch x, std::vector<T> initial_output,
              Products products = Products::automatic);

  /// How far the output under `weights` is from the initial one. It takes a forward pass.
  double measure(const Weights<T>& weights);
  /// F(x, θ₀)
  const std::vector<T>& initial_output() const { return initial_output_; }

 private:
  Transformer model_;
  Batch x_;
  std::vector<T> initial_output_;
  Tape<T> tape_;
};

}  // namespace deepnet
