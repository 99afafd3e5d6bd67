#pragma once

#include "models/layers/linear.hpp"
#include "models/layers/norm.hpp"

namespace deepnet {

struct FeedForwardConfig {
  Index dim = 0;
  Index ffn_dim = 0;
  Activation activation = Activation::relu;
  double gain = 1;                       ///< on the initial deviation of fc1 and fc2
  std::optional<NormKind> inner_norm{};  ///< before fc2
  double gate_gain = 1;                  ///< on the initial deviation of SwiGLU's gate
};

/// fc2(activation(fc1(x))), on each token by itself. With SwiGLU it is fc2(silu(gate(x)) ∘ fc1(x)).
class FeedForward {
 public:
  FeedForward(const LayerBuilder& builder, const FeedForwardConfig& config)
      : up_(first_map(builder, config)),
        inner_norm_(Norm::add(builder.child("ffn_layernorm"), config.inner_norm, config.ffn_dim)),
        down_(builder.child("fc2"), config.ffn_dim, config.dim, Role::ffn_out, config.gain),
        activation_(config.activation) {}

  /// x: [tokens, dim]
  template <Real T>
  Var<T> operator()(Var<T> x, const Pass<T>& pass) const {
    const Var<T> hidden = up_(x, pass, activation_);  // [tokens, ffn_dim]
    return down_(inner_norm_(hidden, pass), pass);    // [tokens, dim]
  }

 private:
  static Linear first_map(const LayerBuilder& builder, const FeedForwardConfig& config) {
    if (config.activation != Activation::swiglu)
      return {builder.child("fc1"), config.dim, config.ffn_dim, Role::ffn_in, config.gain};
    return {builder,
            config.dim,
            config.ffn_dim,
            {{"gate", Role::ffn_gate, config.gate_gain}, {"fc1", Role::ffn_in, config.gain}}};
  }

  Linear up_;
  Norm inner_norm_;
  Linear down_;
  Activation activation_;
};

}  // namespace deepnet
