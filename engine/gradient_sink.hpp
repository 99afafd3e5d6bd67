#pragma once

// Where gradients go.

#include "engine/tensor.hpp"

namespace deepnet {

/// Memory for a gradient. While `accumulate` is false it holds nothing yet: write all of it.
template <Real T>
struct GradientSlot {
  T* data = nullptr;
  bool accumulate = false;
};

/// A handle to what an op takes as one input: a tensor, or several stacked, such as Q, K and V.
struct Parameter {
  Index id = -1;
  explicit operator bool() const { return id >= 0; }
};

/// Which ops read a parameter that is put on a tape. If only the next one does, backward finishes the
/// gradient at one go, and so may add it straight to a sum that other threads are waiting for.
enum class ReadBy { any_op, next_op };

/// Receives each parameter's gradient as soon as backward has finished it.
template <Real T>
class GradientSink {
 public:
  virtual ~GradientSink() = default;
  virtual void add(Parameter parameter, const View<const T>& gradient) = 0;
  /// May lend the sum that add() would add `size` numbers to. Then add() is given that sum, when it is done.
  virtual GradientSlot<T> lend(Parameter /*parameter*/, Index /*size*/) { return {}; }
};

}  // namespace deepnet
