#pragma once

#include "models/batch.hpp"
#include "models/config.hpp"

namespace deepnet::detail {

/// For choosing shards and estimating memory.
struct BatchSize {
  Index pairs = 0;
  Index source_tokens = 0;
  Index target_tokens = 0;
};

BatchSize size_of(const Batch& batch);

/// Shards for one batch: a multiple of the cores, each small enough to work within the caches.
Index choose_shards(const ModelConfig& model, const BatchSize& batch, Index cores);

}  // namespace deepnet::detail
