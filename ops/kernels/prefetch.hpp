#pragma once

// A deep model's weights, activations and summed gradients do not fit in cache, but each lies in the order it
// is used: forward walks up through them, and backward down. So every product fetches a little of what lies
// beyond it.

#include "engine/fetch.hpp"
#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// Walks through a product's upcoming memory in `steps` steps, at most a cache line at each.
class Prefetcher {
 public:
  Prefetcher(const std::array<Upcoming, 2>& upcoming, Index steps)
      : first_(upcoming[0], steps), second_(upcoming[1], steps) {}
  /// With both streams on one piece of memory, which is then up to two lines a step.
  Prefetcher(const Upcoming& memory, Index steps) : Prefetcher({memory.half(0), memory.half(1)}, steps) {}
  void step() {
    first_.step();
    second_.step();
  }

 private:
  struct Stream {
    Stream(const Upcoming& memory, Index steps) {
      if (memory.bytes == 0) return;
      address = memory.address;
      pace = std::clamp<Index>((memory.bytes + (memory.bytes < 0 ? -steps : steps)) / (steps + 1), -64, 64);
    }
    void step() {
      address += pace;
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
    }

    static inline const char idle = 0;  // is soon in cache
    std::uintptr_t address = reinterpret_cast<std::uintptr_t>(&idle);
    Index pace = 0;
  };
  Stream first_, second_;
};

/// How far this thread has fetched along one kind of memory, so that a product goes on where the last
/// stopped.
class Frontier {
 public:
  /// Up to `most` more bytes of the `window` that starts at `from`. A negative window lies below it.
  Upcoming advance(const void* from, Index window, Index most) {
    const Index sign = window < 0 ? -1 : 1;
    Index done = sign * static_cast<Index>(reached_ - reinterpret_cast<std::uintptr_t>(from));
    if (done < 0 || done > 2 * sign * window) done = 0;
    const Upcoming next{from, sign * done, sign * std::clamp<Index>(sign * window - done, 0, most)};
    reached_ = next.address + next.bytes;
    return next;
  }

 private:
  std::uintptr_t reached_ = 0;
};
inline thread_local Frontier weights_frontier, activations_frontier, sums_frontier;

/// What the three products of y = x Wᵀ fetch.
template <Real T>
struct LinearPrefetch {
  using Hints = std::array<Upcoming, 2>;

  Matrix<const T> w, y;
  Index step;  ///< as in Multiplier::prefetch_step

  Hints during_y() const {
    return {weights_frontier.advance(w.data + w.rows * w.cols, kWeightWindow, most()),
            activations_frontier.advance(y.data + y.rows * y.cols, activation_window(), most())};
  }
  Hints during_dx() const {
    return {weights_frontier.advance(w.data, -kWeightWindow, most()), earlier_activations()};
  }
  /// In a sum over shards, the gradients lie in the order of the weights.
  Hints during_dw(const T* dw) const {
    return {sums_frontier.advance(dw, -kWeightWindow, most()), earlier_activations()};
  }

 private:
  static constexpr Index kWeightWindow = 96 << 10;
  /// A layer of width 64 keeps about this much.
  Index activation_window() const { return 2304 * std::min<Index>(y.rows, 128); }
  Upcoming earlier_activations() const {
    return activations_frontier.advance(y.data, -activation_window(), most());
  }
  /// What a product has time for.
  Index most() const { return y.rows * w.rows * w.cols / step * 64; }
};

}  // namespace deepnet::kernels
