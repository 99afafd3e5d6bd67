#pragma once

#include "models/transformer.hpp"

namespace deepnet {

/// DeepNet's model update, ‖F(x, θ) − F(x, θ₀)‖, as the RMS change of the last stack's output on a fixed x.
template <Real T = float>
class ModelUpdate {
 public:
  ModelUpdate(Transformer model, Batch x, const Weights<T>& initial, Products products = Products::automatic)
      : ModelUpdate(std::move(model), std::move(x), std::vector<T>(), products) {
    const Scope<T> scope(tape_, Recording::off);
    const View<const T> output = model_.features<T>({tape_, initial}, x_).value();
    initial_output_.assign(output.begin(), output.end());
  }
  /// Goes on from another's initial_output(), as a resumed run does.
  ModelUpdate(Transformer model, Batch x, std::vector<T> initial_output,
              Products products = Products::automatic)
      : model_(std::move(model)), x_(std::move(x)), initial_output_(std::move(initial_output)) {
    tape_.use(products);
  }

  /// How far the output under `weights` is from the initial one. It takes a forward pass.
  double measure(const Weights<T>& weights) {
    const Scope<T> scope(tape_, Recording::off);
    const View<const T> output = model_.features<T>({tape_, weights}, x_).value();
    require(length(initial_output_) == output.size(), "cannot compare outputs of {} and {} numbers",
            initial_output_.size(), output.size());
    double squares = 0;
    for (Index i = 0; i < output.size(); ++i) {
      const double change = double{initial_output_[i]} - output[i];
      squares += change * change;
    }
    return std::sqrt(squares / static_cast<double>(output.size()));
  }
  /// F(x, θ₀)
  const std::vector<T>& initial_output() const { return initial_output_; }

 private:
  Transformer model_;
  Batch x_;
  std::vector<T> initial_output_;
  Tape<T> tape_;
};

}  // namespace deepnet
