#pragma once

// A deep model's weights, activations and summed gradients do not fit in cache, but each lies in the order it
// is used: forward walks up through them, and backward down. So every product fetches a little of what lies
// beyond it. These are only hints: a wrong address costs time, and changes no result.

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// Where this thread last added a matrix's gradient to the sum over shards; null outside such a sum.
inline thread_local const void* last_summed = nullptr;

/// What the three products of y = x Wᵀ fetch.
template <Real T>
struct LinearPrefetch {
  using Hints = std::array<Upcoming, 2>;

  View<const T> w, y;

  Hints during_y() const { return {{{w.end(), 0, kWeightBytes}, {y.end(), 0, activation_bytes() * 3 / 2}}}; }
  Hints during_dx() const { return {{{w.data(), 0, -kWeightBytes}, {y.data(), 0, -activation_bytes()}}}; }
  /// dW will be added just below the last sum, past a few biases and gains.
  Hints during_dw() const {
    const Index sum_bytes = last_summed != nullptr ? (w.size() + 4 * w.rows()) * Index{sizeof(T)} : 0;
    return {{{last_summed, -sum_bytes, sum_bytes}, {y.data(), -activation_bytes(), -activation_bytes()}}};
  }

 private:
  static constexpr Index kWeightBytes = 48 << 10;
  Index activation_bytes() const { return std::min<Index>(y.rows() << 10, 256 << 10); }
};

}  // namespace deepnet::kernels
