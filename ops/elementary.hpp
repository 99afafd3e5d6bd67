#pragma once

// Small, general ops for writing a new layer. They put clarity before speed; the models run on fused.hpp.
// An axis may be negative, to count from the last.

#include <type_traits>

#include "engine/tape.hpp"

namespace deepnet {

/// Element by element, with NumPy's broadcasting.
template <Real T>
Var<T> operator+(Var<T> a, Var<T> b);
template <Real T>
Var<T> operator-(Var<T> a, Var<T> b);
template <Real T>
Var<T> operator*(Var<T> a, Var<T> b);
template <Real T>
Var<T> operator/(Var<T> a, Var<T> b);

/// A tensor of no axes that holds `value`.
template <Real T>
Var<T> scalar(Tape<T>& tape, std::type_identity_t<T> value) {
  const Var<T> x = tape.make("scalar", {});
  x.value()[0] = value;
  return x;
}

/// The same with a plain number on one side.
template <Real T>
Var<T> operator+(Var<T> a, std::type_identity_t<T> b) {
  return a + scalar(a.tape(), b);
}
template <Real T>
Var<T> operator-(Var<T> a, std::type_identity_t<T> b) {
  return a - scalar(a.tape(), b);
}
template <Real T>
Var<T> operator*(Var<T> a, std::type_identity_t<T> b) {
  return a * scalar(a.tape(), b);
}
template <Real T>
Var<T> operator/(Var<T> a, std::type_identity_t<T> b) {
  return a / scalar(a.tape(), b);
}
template <Real T>
Var<T> operator+(std::type_identity_t<T> a, Var<T> b) {
  return scalar(b.tape(), a) + b;
}
template <Real T>
Var<T> operator-(std::type_identity_t<T> a, Var<T> b) {
  return scalar(b.tape(), a) - b;
}
template <Real T>
Var<T> operator*(std::type_identity_t<T> a, Var<T> b) {
  return scalar(b.tape(), a) * b;
}
template <Real T>
Var<T> operator/(std::type_identity_t<T> a, Var<T> b) {
  return scalar(b.tape(), a) / b;
}
template <Real T>
Var<T> operator-(Var<T> x) {
  return x * T{-1};
}

/// The functions of <cmath>, and two activations, on each element. gelu is the exact x·Φ(x).
template <Real T>
Var<T> exp(Var<T> x);
template <Real T>
Var<T> log(Var<T> x);
template <Real T>
Var<T> sqrt(Var<T> x);
template <Real T>
Var<T> tanh(Var<T> x);
template <Real T>
Var<T> pow(Var<T> x, std::type_identity_t<T> exponent);
template <Real T>
Var<T> pow(Var<T> x, Var<T> exponent);
template <Real T>
Var<T> abs(Var<T> x);
template <Real T>
Var<T> relu(Var<T> x);
template <Real T>
Var<T> gelu(Var<T> x);

/// Over all elements, to a scalar.
template <Real T>
Var<T> sum(Var<T> x);
template <Real T>
Var<T> mean(Var<T> x);
/// Along one axis, which stays with length 1 so that the result broadcasts against x.
template <Real T>
Var<T> sum(Var<T> x, int axis);
template <Real T>
Var<T> mean(Var<T> x, int axis);
/// Equal maxima share the gradient.
template <Real T>
Var<T> max(Var<T> x, int axis);

/// Along the last axis.
template <Real T>
Var<T> softmax(Var<T> x);
template <Real T>
Var<T> log_softmax(Var<T> x);

/// [..., m, k] × [..., k, n] → [..., m, n]. The leading axes broadcast.
template <Real T>
Var<T> matmul(Var<T> a, Var<T> b);

/// The same elements in another shape.
template <Real T>
Var<T> reshape(Var<T> x, const Shape& shape);
/// Swaps two axes.
template <Real T>
Var<T> transpose(Var<T> x, int first = -2, int second = -1);
/// `count` entries of `axis`, from `start`.
template <Real T>
Var<T> slice(Var<T> x, int axis, Index start, Index count);
/// a followed by b along `axis`.
template <Real T>
Var<T> concatenate(Var<T> a, Var<T> b, int axis);
/// Element i of the result is element positions[i] of x, counted row by row.
template <Real T>
Var<T> gather(Var<T> x, std::span<const Index> positions, const Shape& shape);
/// The same values, through which no gradient passes.
template <Real T>
Var<T> detach(Var<T> x);

}  // namespace deepnet
