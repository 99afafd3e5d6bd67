#pragma once

#include "models/layers/builder.hpp"
#include "ops/fused.hpp"

namespace deepnet {

/// table[token]·√dim, plus the sinusoids of the token's position.
class Embedding {
 public:
  /// The table starts with a deviation of 1/√dim. Given `tied`, another layer's table, it uses that one.
  Embedding(const LayerBuilder& builder, Index vocab_size, Index dim, Parameter tied = {});
  Parameter table() const { return table_; }

  /// [tokens, dim]. A tied table may go on the tape only once: pass the same `tied`, from pass[table()], to
  /// each layer that shares it.
  template <Real T>
  Var<T> operator()(std::span<const Token> tokens, std::span<const std::int32_t> positions,
                    const Pass<T>& pass, Var<T> tied = {}) const {
    return embedding(tied ? tied : pass[table_], tokens, positions);
  }

 private:
  Parameter table_;
};

namespace detail {

/// Adds NAME.weight: a new [vocab_size, dim] table, or another name for `tied`.
Parameter add_table(const LayerBuilder& builder, Role role, Index vocab_size, Index dim, Parameter tied);

}  // namespace detail

}  // namespace deepnet
