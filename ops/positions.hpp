#pragma once

// What learned and rotary positions are made of. The sinusoidal ones are part of embedding(), in fused.hpp.

#include <optional>

#include "ops/fused.hpp"

namespace deepnet {

/// factor·table[id], for each id → [ids, d]        table: [rows, d]
/// The row `padding` gets no gradient, as under PyTorch's padding_idx.
template <Real T>
Var<T> lookup(Var<T> table, std::span<const Token> ids, double factor = 1, std::optional<Index> padding = {});

/// Slows the waves of rotary positions by a factor, for a longer context. Lengths are in tokens.
struct RotaryStretch {
  double factor = 1;
  /// Waves shorter than the first are left alone, those longer than the second get the whole factor, and
  /// between them the frequencies are blended, as in Llama 3. With both 0, all get it.
  double short_wave = 0;
  double long_wave = 0;

  bool operator==(const RotaryStretch&) const = default;
};

/// The angles of rotary positions, which all the layers of a stack share. A default-constructed one is
/// absent.
template <Real T>
class Rotation {
 public:
  Rotation() = default;
  /// The first n features of a head turn, where n is `turned`, or for 0 all. Features i and i + n/2 are a
  /// pair, which turns by position / base^(2i/n).
  Rotation(Tape<T>& tape, std::span<const std::int32_t> positions, Index head_size, double base = 10'000,
           Index turned = 0, const RotaryStretch& stretch = {});
  explicit operator bool() const { return static_cast<bool>(table_); }

  /// Turns the first `heads` heads of each row of x, and keeps any other columns as they are.
  Var<T> operator()(Var<T> x, Index heads) const;

 private:
  Var<T> table_;  // [tokens, n]: the cosines, then the sines
  Index head_size_ = 0;
};

}  // namespace deepnet
