#pragma once

#include "models/transformer.hpp"

namespace deepnet::tools {

/// DeepNet's model update, ‖F(x, θ) − F(x, θ₀)‖, as the RMS change of the last stack's output on a fixed x.
class ModelUpdate {
 public:
  /// x is the start of the first of `pairs`.
  ModelUpdate(const Batch& pairs, Products products);

  std::vector<float> output(const Transformer& model, const Weights<float>& weights);
  double since(const std::vector<float>& initial, const Transformer& model, const Weights<float>& weights);

 private:
  Batch fixed_;
  Tape<float> tape_;
};

template <Real T>
double rms_difference(std::span<const T> a, View<const T> b) {
  require(length(a) == b.size(), "cannot compare outputs of {} and {} numbers", a.size(), b.size());
  double squares = 0;
  for (Index i = 0; i < b.size(); ++i) squares += (double{a[i]} - b[i]) * (double{a[i]} - b[i]);
  return std::sqrt(squares / static_cast<double>(b.size()));
}

}  // namespace deepnet::tools
