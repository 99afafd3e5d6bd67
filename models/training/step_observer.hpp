#pragma once

#include "models/pass.hpp"
#include "models/training/ranks.hpp"
#include "ops/optimizer.hpp"

namespace deepnet::detail {

/// Watches whole steps, as an Observer watches one pass. The LayerRecorder is one.
template <Real T>
class StepObserver {
 public:
  virtual ~StepObserver() = default;

  virtual void begin(const Weights<T>& weights, Index shards) = 0;
  virtual Observer<T>& observer(Index shard) = 0;
  /// `optimizer` has measured its update, and is null if none was made.
  virtual void finish(const Weights<T>& weights, const Gradients<T>& gradients, const Optimizer<T>* optimizer,
                      Ranks& ranks) = 0;
};

}  // namespace deepnet::detail
