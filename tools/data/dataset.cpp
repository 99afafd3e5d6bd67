#include "tools/data/dataset.hpp"

namespace deepnet::tools {

Batch Dataset::first_validation_pairs(Index most_pairs, Index most_tokens) const {
  Batch batch;
  const auto has_room = [&] {
    return batch.size() < most_pairs && length(batch.target.tokens()) < most_tokens;
  };
  for (Index i = 0; i < most_pairs && has_room(); ++i) {
    for (const ValidationSet& set : validation) {
      if (i < set.pairs.size() && has_room()) batch.add_pair_of(set.pairs, i);
    }
  }
  return batch;
}

Batch Dataset::excerpt(Index most_pairs, Index tokens) const {
  const auto start_of = [&](std::span<const Token> sentence) {
    return sentence.first(std::min(length(sentence), tokens));
  };
  const Batch& pairs = validation.front().pairs;
  Batch batch{.source = {}, .target = {}, .verbatim = pairs.verbatim};
  for (Index i = 0; i < std::min(most_pairs, pairs.size()); ++i)
    batch.add(start_of(pairs.source[i]), start_of(pairs.target[i]));
  return batch;
}

}  // namespace deepnet::tools
