#include "ops/kernels/workspace.hpp"

#include <unistd.h>

#include <bit>

#include "engine/memory.hpp"

namespace deepnet::kernels {

Index block_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const Index cache = sysconf(_SC_LEVEL2_CACHE_SIZE);
#else
  constexpr Index cache = 0;
#endif
  // A CPU that does not tell its cache's size gives 0, and so gets the least.
  return std::clamp<Index>(cache / 2, 256 << 10, Workspace::kMostBlockBytes);
}

Workspace thread_workspace() {
  // One huge page, so that a block spreads evenly over the cache's sets.
  thread_local const detail::Pages pages(Workspace::kStripBytes + Workspace::kMostBlockBytes);
  return {.strip = pages.as<void>(), .block = pages.as<std::byte>() + Workspace::kStripBytes};
}

void* thread_scratch(Index bytes) {
  thread_local detail::Pages pages;
  if (pages.bytes() < bytes)
    pages = detail::Pages(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(bytes))));
  return pages.as<void>();
}

}  // namespace deepnet::kernels
