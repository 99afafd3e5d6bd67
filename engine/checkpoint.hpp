#pragma once

#include "engine/tape.hpp"

namespace deepnet {

/// Returns block(x) and keeps none of its intermediates: backward runs the block again.
/// The block must keep x's shape and give the same result each time. It may capture other Vars, by value.
template <Real T, std::invocable<Var<T>> Block>
Var<T> checkpoint(Var<T> x, Block block) {
  Tape<T>& tape = x.tape();
  const Var<T> y = tape.make("checkpoint", x.shape(), {x});
  {
    const Scope<T> forget(tape, Recording::off);
    const Var<T> result = block(x);
    require(result.shape() == x.shape(), "checkpoint: the block turned {} into {}", x.shape(),
            result.shape());
    std::ranges::copy(result.value(), y.value().begin());
  }
  tape.record(y, [x, block](View<const T> dy) {
    const Scope<T> replay(x.tape(), Recording::on);
    replay.backward(block(x), dy);
  });
  return y;
}

}  // namespace deepnet
