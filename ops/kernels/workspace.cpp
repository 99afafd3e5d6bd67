#include "ops/kernels/workspace.hpp"

#include <unistd.h>

#include "engine/memory.hpp"

namespace deepnet::kernels {

Index block_bytes() {
  // A CPU that does not tell its cache's size gives 0, and so gets the least.
  static const Index bytes =
      std::clamp<Index>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 256 << 10, Workspace::kMostBlockBytes);
  return bytes;
}

Workspace thread_workspace() {
  // One huge page, so that a block spreads evenly over the cache's sets.
  thread_local const detail::Pages pages(Workspace::kStripBytes + Workspace::kMostBlockBytes);
  return {.strip = pages.as<void>(), .block = pages.as<std::byte>() + Workspace::kStripBytes};
}

}  // namespace deepnet::kernels
