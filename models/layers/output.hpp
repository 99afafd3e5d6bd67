#pragma once

#include "models/layers/embedding.hpp"
#include "models/layers/linear.hpp"
#include "models/layers/norm.hpp"

namespace deepnet {

/// The projection x Wᵀ from features to a logit for each word, and the cross-entropy of those.
class Output {
 public:
  /// W is drawn, and tied, as an Embedding's table is.
  Output(const LayerBuilder& builder, Index vocab_size, Index dim, Parameter tied = {})
      : table_(detail::add_table(builder, Role::output_projection, vocab_size, dim, tied)) {}
  /// Makes it BERT's head: LayerNorm(activation(dense(x))) Wᵀ + b.
  void add_head(const LayerBuilder& builder, Index vocab_size, Index dim, Activation activation) {
    const Index columns = activation == Activation::swiglu ? 2 * dim : dim;
    dense_.emplace(builder.child("dense"), dim, columns, Role::output_projection);
    activation_ = activation;
    norm_ = Norm::add(builder.child("layer_norm"), NormKind::layer, dim);
    if (builder.biases)
      bias_ = builder.add({.name = "bias", .shape = {vocab_size}, .role = Role::output_projection});
  }

  /// x: [tokens, dim] → [tokens, vocab_size]
  template <Real T>
  Var<T> logits(Var<T> x, const Pass<T>& pass, Var<T> tied = {}) const {
    const Var<T> features = through_head(x, pass);
    return linear(features, tied ? tied : pass[table_], pass[bias_]);
  }

  struct Scoring {
    Index tokens;  ///< what the sum is divided by: for a part of a batch, the whole batch's scored tokens
    double label_smoothing = 0;
    LossTotals* totals = nullptr;  ///< added to, if given
  };
  /// The cross-entropy in nats, with a label or kUnscored for each row of x. It never holds all the logits.
  template <Real T>
  Var<T> loss(Var<T> x, std::span<const Token> labels, const Pass<T>& pass, const Scoring& scoring,
              Var<T> tied = {}) const {
    require(scoring.tokens > 0, "loss: cannot take the mean over {} tokens", scoring.tokens);
    const double weight = 1 / static_cast<double>(scoring.tokens);
    const Var<T> features = through_head(x, pass);
    return projection_loss(features, tied ? tied : pass[table_], labels, scoring.label_smoothing, weight,
                           scoring.totals, pass[bias_]);
  }

 private:
  template <Real T>
  Var<T> through_head(Var<T> x, const Pass<T>& pass) const {
    return dense_ ? norm_((*dense_)(x, pass, activation_), pass) : x;
  }

  Parameter table_, bias_;
  std::optional<Linear> dense_;
  Activation activation_ = Activation::gelu;
  Norm norm_;
};

}  // namespace deepnet
