#include "models/training/shards.hpp"

namespace deepnet::detail {

BatchSize size_of(const Batch& batch) {
  return {batch.size(), length(batch.source.tokens()), length(batch.target.tokens())};
}

Index choose_shards(const ModelConfig& model, const BatchSize& batch, Index cores) {
  // Every shard reads all the weights and adds to all the gradients, which fewer tokens would not repay.
  constexpr Index kFewestTokens = 24;
  const Index most_tokens = model.vocab_size > 1000 || model.dim > 128 ? 600 : 300;
  const Index rounds = (batch.target_tokens + cores * most_tokens - 1) / (cores * most_tokens);
  return std::max<Index>(1, std::min({cores * rounds, batch.pairs, batch.target_tokens / kFewestTokens}));
}

}  // namespace deepnet::detail
