#pragma once

#include <mutex>

#include "models/training/ranks.hpp"
#include "ops/kernels/kernels.hpp"

namespace deepnet {

/// The size of what each loop adds to each tensor's gradient: the gradient that the loop would have, if its
/// weights were its own.
template <Real T>
class LoopGradients {
 public:
  explicit LoopGradients(std::shared_ptr<const Layout> layout);

  /// With `whole`, add() is given the whole batch's gradients, so they need not be kept to be summed.
  void begin(bool whole);
  /// Any thread may call it.
  void add(Index loop, Parameter parameter, View<const T> gradient);
  void finish(Index loops, Ranks& ranks);
  /// Of a tensor that belongs to a sublayer.
  double norm(Index loop, Index tensor) const {
    return kernels::root(squares_[loop * length(offsets_) + tensor]);
  }

 private:
  void make_room(Index loops);

  std::shared_ptr<const Layout> layout_;
  std::vector<Index> offsets_;  // of each tensor in a loop's sums
  Index loop_size_ = 0;
  bool whole_ = false;
  std::mutex mutex_;
  std::vector<double> sums_;  // in double, so that the order in which the shards come does not show
  std::vector<kernels::Squares> squares_;  // [loops, tensors]
};

}  // namespace deepnet
