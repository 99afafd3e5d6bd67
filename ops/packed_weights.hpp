#pragma once

#include <map>
#include <mutex>

#include "engine/memory.hpp"
#include "ops/kernels/multiply.hpp"

namespace deepnet {

/// Copies of matrices that do not change, in the order in which the tiles read them. Decoding multiplies each
/// by a few rows at every step, and packing it each time would cost more than the product. No bit changes.
template <Real T>
class PackedWeights {
 public:
  /// Only matrices within `weights` are packed, and only until their copies take `most_bytes`.
  PackedWeights(std::span<const T> weights, Index most_bytes) : weights_(weights), most_bytes_(most_bytes) {}

  /// wᵀ as Product::packed_b, packed on its first use; or null. Any thread may ask.
  const void* find(View<const T> w, kernels::Precision precision);

 private:
  struct Copy {
    void* data = nullptr;
    std::once_flag packed;
  };

  std::span<const T> weights_;
  Index most_bytes_;
  std::mutex mutex_;
  std::map<std::tuple<const T*, Index, Index, kernels::Precision>, Copy> copies_;
  detail::Arena arena_;  // in the order of use, which the CPU's prefetcher can follow
};

}  // namespace deepnet
