#pragma once

// The `+=` of a gradient, on the kernels. A slot that holds nothing yet is written over instead.

#include "engine/tape.hpp"
#include "ops/kernels/multiply.hpp"

namespace deepnet {

template <Real T>
kernels::Method method_of(const Tape<T>& tape) {
  return {tape.products(), tape.precision()};
}

/// dx += factor·term
template <Real T>
void add_scaled(GradientSlot<T> dx, T factor, View<const T> term) {
  kernels::add_scaled(term.size(), term.data(), factor, dx.data, dx.accumulate);
}

/// dx += factor·dropout(term)
template <Real T>
void add_masked(GradientSlot<T> dx, T factor, View<const T> term, const kernels::Mask& mask) {
  const kernels::Sum<T> sum{.rows = term.rows(),
                            .cols = term.cols(),
                            .branch = term.data(),
                            .branch_scale = factor,
                            .skip = dx.accumulate ? dx.data : nullptr,
                            .mask = mask};
  kernels::fastest<T>().sum(sum, dx.data);
}

/// dx += term, for a kernel that can only write its result: write(term).
template <Real T, typename Write>
void add_written(Var<T> x, Write write) {
  const GradientSlot<T> dx = x.grad_slot();
  if (!dx.accumulate) return write(dx.data);
  const Scope<T> temporary(x.tape());
  T* term = x.tape().scratch(x.size()).data();
  write(term);
  kernels::add_scaled<T>(x.size(), term, 1, dx.data, true);
}

/// dx += a b
template <Real T>
void add_product(GradientSlot<T> dx, const kernels::Matrix<const T>& a, const kernels::Matrix<const T>& b,
                 kernels::Method method, const std::array<kernels::Upcoming, 2>& prefetch) {
  const kernels::Matrix<T> c = kernels::matrix(dx.data, a.rows, b.cols);
  kernels::multiply<T>({.c = c, .a = a, .b = b, .accumulate = dx.accumulate, .upcoming = prefetch}, method);
}

}  // namespace deepnet
