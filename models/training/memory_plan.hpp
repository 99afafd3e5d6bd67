#pragma once

// Decides, before anything large is allocated, how a step is divided and whether it fits in memory.

#include "models/search.hpp"

namespace deepnet {

struct BatchSize {
  Index pairs = 0;
  Index source_tokens = 0;
  Index target_tokens = 0;
};

BatchSize size_of(const Batch& batch);

/// Shards for one batch: a multiple of the cores, each small enough to work within the caches.
Index choose_shards(const ModelConfig& model, const BatchSize& batch, Index cores);

struct Workload {
  BatchSize batch{};
  Index shards = 1;
  Index threads = 1;
  Index number_bytes = sizeof(float);
  Index parameter_copies = 1;  ///< weights, gradients, moments
  Index neighbours = 1;        ///< processes like this one, itself included, that share the machine's memory
  /// What the process holds already, with its data and the model's layout; 0 to guess.
  double resident_bytes = 0;
  double decoding_bytes = 0;            ///< of a validation, from decoding_memory()
  bool decodes_while_training = false;  ///< and not only after the gradients and moments are freed
  std::optional<double> budget{};       ///< the bytes that it may take, in place of what is available now
  std::optional<Index> loops{};         ///< in place of the config's
  bool logs_updates = false;            ///< with a LayerRecorder
};

struct MemoryPlan {
  Index recompute = 0;  ///< layers between checkpoints; 0 for none
  double bytes = 0;     ///< the estimated peak
};

/// With no `recompute` given, chooses it. If memory is short, throws an Error that gives what is needed.
MemoryPlan plan_memory(const Transformer& model, const Workload& workload, std::optional<Index> recompute);

/// Throws that Error unless the weights alone fit.
inline void require_room_for_weights(const Transformer& model) { plan_memory(model, {.loops = 1}, 1); }

/// What translating the sources of `pairs` takes, besides the weights.
double decoding_memory(const Transformer& model, const Batch& pairs, const SearchOptions& options,
                       Index threads);

}  // namespace deepnet
