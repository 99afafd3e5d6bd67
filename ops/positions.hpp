#pragma once

// What learned and rotary positions are made of. The sinusoidal ones are part of embedding(), in fused.hpp.

#include <optional>

#include "ops/fused.hpp"

namespace deepnet {

/// factor·table[id], for each id → [ids, d]        table: [rows, d]
/// The row `padding` gets no gradient, as under PyTorch's padding_idx.
template <Real T>
Var<T> lookup(Var<T> table, std::span<const Token> ids, double factor = 1, std::optional<Index> padding = {});

/// The angles of rotary positions, which all the layers of a stack share. A default-constructed one is
/// absent.
template <Real T>
class Rotation {
 public:
  Rotation() = default;
  /// Features i and i + head_size/2 of a head are a pair, which turns by position / base^(2i/head_size).
  Rotation(Tape<T>& tape, std::span<const std::int32_t> positions, Index head_size, double base = 10'000);
  explicit operator bool() const { return static_cast<bool>(table_); }

  /// Turns the first `heads` heads of each row of x, and keeps any other columns as they are.
  Var<T> operator()(Var<T> x, Index heads) const;

 private:
  Var<T> table_;  // [tokens, head_size]: the cosines, then the sines
};

}  // namespace deepnet
