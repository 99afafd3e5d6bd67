#pragma once

// Decides, before anything large is allocated, how a step is divided and whether it fits in memory.

#include "models/transformer.hpp"
#include "tools/data/dataset.hpp"

namespace deepnet::tools {

struct Workload {
  BatchSize batch;
  Index shards = 1;
  Index threads = 1;
  Index number_bytes = sizeof(float);
  Index parameter_copies = 1;  ///< weights, gradients, moments
  Index neighbours = 1;        ///< processes like this one, itself included, that share the machine's memory
};

struct MemoryPlan {
  Index recompute = 0;  ///< layers between checkpoints; 0 for none
  double bytes = 0;     ///< the estimated peak
};

/// With no `recompute` given, chooses it. If memory is short, throws an Error that gives what is needed.
MemoryPlan plan_memory(const Transformer& model, const Workload& workload, std::optional<Index> recompute);

/// Shards for one batch: a multiple of the cores, each small enough to work within the caches.
Index choose_shards(const ModelConfig& model, const BatchSize& batch, Index cores);

/// What the system, and the container if there is one, can still give.
double available_memory();
/// The most memory that this process has held.
double peak_memory();

}  // namespace deepnet::tools
