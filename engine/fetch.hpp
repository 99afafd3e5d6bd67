#pragma once

// Hints to the cache. A wrong address costs time, and changes no result.

#include "engine/tensor.hpp"

namespace deepnet {

/// Fetches x[offset] into the first-level cache. It need not exist.
template <typename T>
[[gnu::always_inline]] inline void fetch(const T* x, Index offset) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(x) + offset * Index{sizeof(T)};
  __builtin_prefetch(reinterpret_cast<const void*>(address));  // NOLINT(*-int-to-ptr)
}

/// The same for an object of several cache lines.
template <typename T>
[[gnu::always_inline]] inline void fetch_object(const T* x, Index offset) {
#pragma GCC unroll 8
  for (Index at = 0; at < Index{sizeof(T)}; at += 64)
    fetch(reinterpret_cast<const std::byte*>(x), offset * Index{sizeof(T)} + at);
}

}  // namespace deepnet
