#pragma once

#include "models/layers/builder.hpp"
#include "models/layers/kinds.hpp"
#include "ops/positions.hpp"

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

struct EmbeddingConfig {
  Index vocab_size = 0;
  Index dim = 0;
  Positions positions = Positions::sinusoidal;
  Index learned_positions = 0;     ///< the rows of their table
  bool scaled = true;              ///< by √dim. Sinusoids need that, or they would drown the tokens
  std::optional<Index> padding{};  ///< as in lookup()
  Index token_types = 0;           ///< the rows of embed_types, whose first is added to the learned positions
};

/// √dim·table[token], plus the sinusoids of the token's position, or √dim times its learned row.
class Embedding {
 public:
  /// Adds NAME.embed_tokens.weight and any NAME.embed_positions.weight, with a deviation of 1/√dim. Given
  /// `tied`, another layer's table, it uses that one for the tokens.
  Embedding(const LayerBuilder& builder, const EmbeddingConfig& config, Parameter tied = {})
      : config_(config),
        table_(detail::add_table(builder.child("embed_tokens"), Role::embedding, config.vocab_size,
                                 config.dim, tied)) {
    require<UsageError>(config.scaled || config.positions != Positions::sinusoidal,
                        "sinusoidal positions need a scaled embedding");
    require<UsageError>(!config.padding || config.positions != Positions::sinusoidal,
                        "a padding token needs learned or rotary positions");
    if (config.positions != Positions::learned) return;
    position_table_ = detail::add_table(builder.child("embed_positions"), Role::embedding,
                                        config.learned_positions, config.dim, {});
    if (config.token_types > 0)
      type_table_ = detail::add_table(builder.child("embed_types"), Role::embedding, config.token_types,
                                      config.dim, {});
  }
  /// With sinusoids, and the table called NAME.weight.
  Embedding(const LayerBuilder& builder, Index vocab_size, Index dim, Parameter tied = {})
      : config_{vocab_size, dim},
        table_(detail::add_table(builder, Role::embedding, vocab_size, dim, tied)) {}
  Parameter table() const { return table_; }

  /// [tokens, dim]. A tied table may go on the tape only once: pass the same `tied`, from pass[table()], to
  /// each layer that shares it.
  template <Real T>
  Var<T> operator()(std::span<const Token> tokens, std::span<const std::int32_t> positions,
                    const Pass<T>& pass, Var<T> tied = {}) const {
    const Var<T> table = tied ? tied : pass[table_];
    if (config_.positions == Positions::sinusoidal) return embedding(table, tokens, positions);
    const double factor = config_.scaled ? std::sqrt(static_cast<double>(config_.dim)) : 1;
    const Var<T> words = lookup(table, tokens, factor, config_.padding);
    if (!position_table_) return words;
    const Index longest = positions.empty() ? 0 : std::ranges::max(positions) + 1;
    require(longest <= config_.learned_positions,
            "a sentence has {} tokens, but the model has learned only {} positions", longest,
            config_.learned_positions);
    const Var<T> placed = residual<T>({words, lookup(pass[position_table_], positions, factor)});
    if (!type_table_) return placed;
    return residual<T>({placed, lookup(pass[type_table_], std::vector<Token>(tokens.size(), 0), factor)});
  }

 private:
  EmbeddingConfig config_;
  Parameter table_, position_table_, type_table_;
};

}  // namespace deepnet
