#pragma once

// Index arithmetic that the elementary ops share.

#include "engine/tensor.hpp"

namespace deepnet {

/// A shape seen as [outer, extent, inner] around one axis.
struct Axis {
  Axis(const char* op, const Shape& shape, int axis)
      : shape(shape), number(axis < 0 ? axis + shape.rank() : axis) {
    require(number >= 0 && number < shape.rank(), "{}: {} has no axis {}", op, shape, axis);
    extent = shape[number];
    for (int i = 0; i < number; ++i) outer *= shape[i];
    for (int i = number + 1; i < shape.rank(); ++i) inner *= shape[i];
  }
  Shape resized(Index new_extent) const {
    Shape result;
    for (int i = 0; i < shape.rank(); ++i) result.append(i == number ? new_extent : shape[i]);
    return result;
  }

  Shape shape;
  int number;
  Index outer = 1, extent = 0, inner = 1;
};

using Strides = std::array<Index, Shape::kMaxRank>;

/// How far a step along each axis of `result` moves in a tensor of `shape` that is broadcast to it.
inline Strides strides_within(const Shape& shape, const Shape& result) {
  Strides strides{};
  Index stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis + result.rank() - shape.rank()] = shape[axis] == 1 ? 0 : stride;
    stride *= shape[axis];
  }
  return strides;
}

/// NumPy's rule: align the last axes; each pair must be equal, or have a 1.
inline Shape broadcast(const char* op, const Shape& a, const Shape& b) {
  Shape result;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 0; --from_end) {
    const Index of_a = from_end <= a.rank() ? a[a.rank() - from_end] : 1;
    const Index of_b = from_end <= b.rank() ? b[b.rank() - from_end] : 1;
    require(of_a == of_b || of_a == 1 || of_b == 1, "{}: cannot broadcast {} with {}", op, a, b);
    result.append(of_a == 1 ? of_b : of_a);
  }
  return result;
}

/// Calls visit(i, i_a, i_b) for each element i of `shape`, with its positions under the two strides.
template <typename Visit>
void walk(const Shape& shape, const Strides& a, const Strides& b, Visit visit) {
  Strides position{};
  Index i_a = 0;
  Index i_b = 0;
  for (Index i = 0; i < shape.size(); ++i) {
    visit(i, i_a, i_b);
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {  // count up, like an odometer
      i_a += a[axis];
      i_b += b[axis];
      if (++position[axis] < shape[axis]) break;
      i_a -= a[axis] * shape[axis];
      i_b -= b[axis] * shape[axis];
      position[axis] = 0;
    }
  }
}

/// walk() over two shapes that broadcast to `shape`.
template <typename Visit>
void walk_broadcast(const Shape& shape, const Shape& a, const Shape& b, Visit visit) {
  walk(shape, strides_within(a, shape), strides_within(b, shape), visit);
}

}  // namespace deepnet
