#pragma once

#include "engine/tape.hpp"

namespace deepnet {

/// The gradient of an input that was broadcast. Each element may collect millions of terms, so they are
/// summed in double, in the tape's scratch memory.
template <Real T>
class BroadcastGradient {
 public:
  explicit BroadcastGradient(Var<T> x) : x_(x), sums_(x.tape().template scratch<double>(x.size())) {
    std::ranges::fill(sums_, 0);
  }
  double& operator[](Index i) const { return sums_[i]; }
  /// Adds the sums to x's gradient.
  void send() const {
    const View<T> dx = x_.grad();
    for (Index i = 0; i < dx.size(); ++i) dx[i] += static_cast<T>(sums_[i]);
  }

 private:
  Var<T> x_;
  std::span<double> sums_;
};

}  // namespace deepnet
