#pragma once

// What the depth laws are about, and how one fresh model is measured.

#include <map>

#include "models/transformer.hpp"

namespace deepnet {

enum class Quantity {
  grad_last,
  grad_first,
  encoder_grad_first,
  norm_input,
  update_sgd,
  update_sgd_all,
  update_adam,
  update_adam_all,
  token_similarity,
};

/// All of them, in the order they are reported.
std::vector<Quantity> quantities();
/// As the enumerator is spelled, and as Scheme::predicted_slopes has it.
const char* name_of(Quantity quantity);
const char* meaning_of(Quantity quantity);

/// `pairs` random sentences of `tokens` tokens, eos included, each with its reverse. The laws are measured on
/// such a batch.
Batch reversal_batch(Index vocab_size, Index pairs, Index tokens, Key key);

/// The quantity called `name`, or a UsageError that lists them and says what it was wanted `as`.
Quantity find_quantity(std::string_view name, std::string_view as);

struct InitialMeasurements {
  std::map<Quantity, double> values;       ///< the quantities that the model has
  std::vector<double> fc2_gradients;       ///< for every layer
  std::vector<double> token_similarities;  ///< likewise
};

/// Measures a fresh model, in double: steps must be tiny to stay linear, and gradients go below 1e-70.
/// An update takes a pass of its own, and so is measured only if it is `wanted`.
InitialMeasurements measure_at_initialisation(const Transformer& model, const Batch& batch, Key key,
                                              Index recompute, Products products,
                                              const std::vector<Quantity>& wanted = quantities());

/// DeepNet's bound on the model update under SGD (Theorems 4.2 and 4.3), in units of rate·‖∂loss/∂F‖.
double update_bound(const Transformer& model);

}  // namespace deepnet
