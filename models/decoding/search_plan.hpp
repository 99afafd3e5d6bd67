#pragma once

#include "models/search.hpp"

namespace deepnet {

/// The most tokens in an output.
Index output_limit(const SearchOptions& options, Index source_length);

/// The numbers in the decoder's cache for one token: a key and a value in every layer.
inline Index cached_numbers(const Transformer& model) {
  const ModelConfig& config = model.config();
  return 2 * config.kv_dim() * std::max<Index>(config.decoder_layers * model.loops_for(0), 1);
}

struct SearchPlan {
  std::vector<Index> order;    ///< the sources, longest first
  std::vector<Range> batches;  ///< of `order`
};

/// Cuts the sources into batches that fill the tiles and the cores, and not the memory.
SearchPlan plan_search(const Transformer& model, const Sentences& sources, const SearchOptions& options);

}  // namespace deepnet
