#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "engine/error.hpp"

namespace deepnet {

/// Sizes and positions. Signed, so that a loop can count down past zero.
using Index = std::int64_t;

/// The two number types: training runs in float, gradient checks and the depth laws in double.
template <typename T>
concept Real = std::same_as<T, float> || std::same_as<T, double>;

/// The length of a container, as an Index.
template <typename Container>
Index length(const Container& container) {
  return static_cast<Index>(container.size());
}

/// The positions from `first` up to, but not including, `last`.
struct Range {
  Index first = 0;
  Index last = 0;

  Index size() const { return last - first; }
  bool contains(Index i) const { return i >= first && i < last; }
};

/// The extents of a contiguous, row-major tensor. `Shape{}` is a scalar.
class Shape {
 public:
  static constexpr int kMaxRank = 6;

  Shape() = default;
  Shape(std::initializer_list<Index> extents) {
    for (const Index extent : extents) append(extent);
  }

  /// Adds an innermost axis.
  void append(Index extent) {
    require(rank_ < kMaxRank, "a tensor has at most {} axes", kMaxRank);
    require(extent >= 0, "an axis cannot have length {}", extent);
    require(!__builtin_mul_overflow(size_, extent, &size_) && size_ < kMaxSize, "a tensor is too large");
    extents_[rank_++] = extent;
  }

  int rank() const { return static_cast<int>(rank_); }
  Index size() const { return size_; }
  Index operator[](int axis) const { return extents_[axis]; }

  /// The tensor as a matrix: the last axis gives the columns, all others the rows.
  Index cols() const { return rank_ == 0 ? 1 : extents_[rank_ - 1]; }
  Index rows() const {
    Index rows = 1;
    for (int axis = 0; axis + 1 < rank_; ++axis) rows *= extents_[axis];
    return rows;
  }

  /// Such as "[2, 3]".
  std::string text() const;

  bool operator==(const Shape&) const = default;

 private:
  static constexpr Index kMaxSize = Index{1} << 56;  // leaves room to count bytes
  std::array<Index, kMaxRank> extents_{};
  Index size_ = 1;
  Index rank_ = 0;  // with no padding after it, a Shape is copied in whole vectors
};

/// A tensor's numbers, owned by someone else. `View<const T>` is read-only.
template <typename T>
class View {
 public:
  View() = default;
  View(T* data, const Shape& shape) : data_(data), shape_(shape) {}
  operator View<const T>() const { return {data_, shape_}; }

  T* data() const { return data_; }
  const Shape& shape() const { return shape_; }
  Index size() const { return shape_.size(); }
  Index rows() const { return shape_.rows(); }
  Index cols() const { return shape_.cols(); }

  T& operator[](Index i) const { return data_[i]; }
  T* row(Index r) const { return data_ + r * cols(); }
  T* begin() const { return data_; }
  T* end() const { return data_ + size(); }

 private:
  T* data_ = nullptr;
  Shape shape_{0};
};

inline std::string Shape::text() const {
  std::string text = "[";
  for (int axis = 0; axis < rank_; ++axis) text += fmt::format("{}{}", axis == 0 ? "" : ", ", extents_[axis]);
  return text + "]";
}

}  // namespace deepnet

template <>
struct fmt::formatter<deepnet::Shape> : fmt::formatter<fmt::string_view> {
  auto format(const deepnet::Shape& shape, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(shape.text(), context);
  }
};
