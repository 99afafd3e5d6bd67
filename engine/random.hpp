#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <string_view>
#include <utility>

#include "engine/tensor.hpp"

namespace deepnet {

/// Randomness without state: a key is a name for random bits, and fold() derives further keys from it.
/// A recomputed block therefore draws the same dropout mask, and a resumed run has nothing to restore.
class Key {
 public:
  explicit constexpr Key(std::uint64_t seed = 0) : bits_(mix(seed)) {}

  /// An independent key for each value of `part`.
  constexpr Key fold(Index part) const { return Key(bits_ ^ (static_cast<std::uint64_t>(part) * kGolden)); }
  constexpr Key fold(std::string_view name) const {
    Key key = *this;
    for (const char letter : name) key = key.fold(static_cast<unsigned char>(letter));
    return key;
  }

  constexpr std::uint64_t bits() const { return bits_; }

 private:
  static constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
  static constexpr std::uint64_t mix(std::uint64_t z) {  // SplitMix64's output function
    z += kGolden;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::uint64_t bits_;
};

/// The sequence of draws that a key names. Unlike <random>'s, it is the same with every standard library.
class Draws {
 public:
  explicit Draws(Key key) : key_(key) {}

  /// Uniform on [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  /// Fills with such draws, in steps that a float holds.
  template <Real T>
  void uniform(View<T> out) {
    for (T& value : out) value = static_cast<T>(next() >> 40) * T{0x1p-24F};
  }
  /// Uniform on 0, 1, ..., count - 1.
  Index below(Index count) { return static_cast<Index>(next() % static_cast<std::uint64_t>(count)); }

  /// Puts the elements in a uniformly random order.
  template <typename Container>
  void shuffle(Container& items) {
    for (Index i = length(items) - 1; i > 0; --i) std::swap(items[i], items[below(i + 1)]);
  }

  /// Fills with N(0, deviation²) by Box and Muller's method. Float and double get the same numbers.
  template <Real T>
  void normal(View<T> out, double deviation) {
    for (Index i = 0; i < out.size(); i += 2) {
      const std::uint64_t bits = next();
      const float u = static_cast<float>((bits >> 40) + 1) * 0x1p-24F;
      const float angle = static_cast<float>(bits & 0xffffff) * (0x1p-23F * std::numbers::pi_v<float>);
      const float radius = static_cast<float>(deviation) * std::sqrt(-2 * std::log(u));
      const float first = radius * std::cos(angle);
      const float second = radius * std::sin(angle);
      out[i] = first;
      if (i + 1 < out.size()) out[i + 1] = second;
    }
  }

 private:
  std::uint64_t next() { return key_.fold(drawn_++).bits(); }
  Key key_;
  Index drawn_ = 0;
};

}  // namespace deepnet
