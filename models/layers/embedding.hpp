#pragma once

#include "models/layers/builder.hpp"
#include "ops/fused.hpp"

namespace deepnet {
namespace detail {

/// Adds NAME.weight: a new [vocab_size, dim] table, or another name for `tied`.
inline Parameter add_table(const LayerBuilder& builder, Role role, Index vocab_size, Index dim,
                           Parameter tied) {
  const Shape shape{vocab_size, dim};
  if (!tied) {
    const double deviation = 1 / std::sqrt(static_cast<double>(dim));
    return builder.add({.name = "weight", .shape = shape, .deviation = deviation, .role = role});
  }
  builder.layout.add_alias(builder.child("weight").name, tied);
  const Shape& shared = builder.layout.blocks()[tied.id].shape;
  require(shared == shape, "{} is {}, so it cannot be tied to a table of {}", builder.name, shape, shared);
  return tied;
}

}  // namespace detail

/// table[token]·√dim, plus the sinusoids of the token's position.
class Embedding {
 public:
  /// The table starts with a deviation of 1/√dim. Given `tied`, another layer's table, it uses that one.
  Embedding(const LayerBuilder& builder, Index vocab_size, Index dim, Parameter tied = {})
      : table_(detail::add_table(builder, Role::embedding, vocab_size, dim, tied)) {}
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

}  // namespace deepnet
