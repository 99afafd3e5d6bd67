#pragma once

#include <map>

#include "models/transformer.hpp"

namespace deepnet::tools {

struct Quantity {
  const char* name;
  const char* meaning;
};

/// What the depth laws are about, in the order they are reported.
inline constexpr std::array kQuantities{
    Quantity{"grad_last", "the gradient norm of fc2.weight in the last layer"},
    Quantity{"grad_first", "the gradient norm of fc2.weight in the first decoder layer"},
    Quantity{"encoder_grad_first", "the gradient norm of fc2.weight in the first encoder layer"},
    Quantity{"norm_input", "the RMS that enters the last norm, over α"},
    Quantity{"update_sgd",
             "the output's RMS change after one SGD step on the layers' matrices, for a rate of 1"},
    Quantity{"update_sgd_all", "the same, with the layers' norm gains and biases moving too"},
    Quantity{"update_adam",
             "the output's RMS change after one Adam step on the layers' matrices, for a rate of 1"},
};

struct Measurement {
  std::map<std::string, double> values;  ///< the quantities that the model has
  std::vector<double> fc2_gradients;     ///< for every layer
};

/// Random reversal pairs: `pairs` of `tokens` tokens each, eos included.
Batch reversal_batch(Index vocab_size, Index pairs, Index tokens, Key key);

/// Measures a fresh model, in double: steps must be tiny to stay linear, and gradients go below 1e-70.
Measurement measure_at_initialisation(const Transformer& model, const Batch& batch, Key key, Index recompute,
                                      Products products);

/// DeepNet's bound on the model update under SGD (Theorems 4.2 and 4.3), in units of rate·‖∂loss/∂F‖.
double update_bound(const Transformer& model);

}  // namespace deepnet::tools
