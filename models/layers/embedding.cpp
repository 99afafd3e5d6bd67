#include "models/layers/embedding.hpp"

namespace deepnet {

Embedding::Embedding(const LayerBuilder& builder, Index vocab_size, Index dim, Parameter tied)
    : table_(detail::add_table(builder, Role::embedding, vocab_size, dim, tied)) {}

Parameter detail::add_table(const LayerBuilder& builder, Role role, Index vocab_size, Index dim,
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

}  // namespace deepnet
