#pragma once

// Where a product keeps its packed operands, and how large they may be.

#include "engine/division.hpp"

namespace deepnet::kernels {

/// The bytes of b that a product packs at a time: half of this CPU's second-level cache, up to 1 MiB.
Index block_bytes();

/// Memory of the calling thread's own, on cache lines. Do not hold it across a parallel_for.
struct Workspace {
  static constexpr Index kStripBytes = 1 << 20;
  static constexpr Index kMostBlockBytes = 1 << 20;
  void* strip;  ///< kStripBytes, for some rows of a
  void* block;  ///< block_bytes()
};
Workspace thread_workspace();

/// More memory of the thread's own, for a kernel that calls products. It lasts until the next call.
void* thread_scratch(Index bytes);

}  // namespace deepnet::kernels
