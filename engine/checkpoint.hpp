#pragma once

#include <cmath>
#include <cstring>

#include "engine/tape.hpp"

namespace deepnet {

/// Returns block(x) and keeps none of its intermediates: backward runs the block again.
/// The block must keep x's shape and give the same result each time, or that is an Error. It may capture
/// other Vars, by value.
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
  tape.record(y, [x, y, block](View<const T> dy) {
    const Scope<T> replay(x.tape(), Recording::on);
    const Var<T> again = block(x);
    const auto same = [](T a, T b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    require(again.size() == y.size() &&
                (std::memcmp(again.value().data(), y.value().data(), y.size() * sizeof(T)) == 0 ||
                 std::ranges::equal(again.value(), y.value(), same)),
            "a recomputed block gave another result than the first time, so its gradient would be wrong");
    replay.backward(again, dy);
  });
  return y;
}

}  // namespace deepnet
