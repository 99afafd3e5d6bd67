#pragma once

#include "models/layers/embedding.hpp"

namespace deepnet {

/// The projection x Wᵀ from features to a logit for each word, and the cross-entropy of those.
class Output {
 public:
  /// W is drawn, and tied, as an Embedding's table is.
  Output(const LayerBuilder& builder, Index vocab_size, Index dim, Parameter tied = {})
      : table_(detail::add_table(builder, Role::output_projection, vocab_size, dim, tied)) {}

  /// x: [tokens, dim] → [tokens, vocab_size]
  template <Real T>
  Var<T> logits(Var<T> x, const Pass<T>& pass, Var<T> tied = {}) const {
    return linear(x, tied ? tied : pass[table_]);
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
    return projection_loss(x, tied ? tied : pass[table_], labels, scoring.label_smoothing, weight,
                           scoring.totals);
  }

 private:
  Parameter table_;
};

}  // namespace deepnet
