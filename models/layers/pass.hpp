#pragma once

#include <optional>

#include "engine/parameters.hpp"

namespace deepnet {

template <Real T>
class Observer;

/// What one run through a model works with. The things it refers to must last until backward has ended.
template <Real T>
struct Pass {
  Tape<T>& tape;
  const Weights<T>& weights;
  GradientSink<T>* sink = nullptr;  ///< receives the parameters' gradients
  Observer<T>* observer = nullptr;  ///< sees every sublayer
  std::optional<Key>
      dropout_key{};    ///< without one the model is not training: no dropout, and no other draws
  Index recompute = 0;  ///< a checkpoint every so many layers; 0: keep every activation
  /// Left out, counting all loops of the encoder first and then the decoder's.
  std::span<const Range> skipped_layers{};

  /// Puts a parameter on the tape.
  Var<T> operator[](Parameter parameter) const { return weights.on(tape, parameter, sink); }
  /// The same, for one that only the next op reads, which lets shards sum its gradient faster.
  Var<T> once(Parameter parameter) const { return weights.on(tape, parameter, sink, ReadBy::next_op); }
};

}  // namespace deepnet
