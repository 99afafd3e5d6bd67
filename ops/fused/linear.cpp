#include "ops/fused.hpp"
#include "ops/gradient_terms.hpp"
#include "ops/kernels/long_sum.hpp"
#include "ops/kernels/prefetch.hpp"
#include "ops/packed_weights.hpp"

namespace deepnet {
namespace {

using kernels::matrix;

enum class Then { nothing, relu };

template <Real T>
Shape result_shape(Var<T> x, Var<T> w, Var<T> b) {
  const Shape input = x.shape();
  require(input.rank() > 0 && w.shape().rank() == 2 && input.cols() == w.cols(),
          "linear: x is {} but w is {}", input, w.shape());
  if (b) require(b.shape() == Shape{w.rows()}, "linear: w is {} but b is {}", w.shape(), b.shape());
  Shape output;
  for (int axis = 0; axis + 1 < input.rank(); ++axis) output.append(input[axis]);
  output.append(w.rows());
  return output;
}

/// dy where y > 0 and 0 elsewhere, in the tape's scratch memory.
template <Real T>
View<const T> back_through_relu(Var<T> y, View<const T> dy) {
  T* gated = y.tape().scratch(dy.size()).data();
  kernels::fastest<T>().relu_backward(dy.size(), y.value().data(), dy.data(), gated);
  return {gated, dy.shape()};
}

template <Real T>
Var<T> affine(Var<T> x, Var<T> w, Var<T> b, Then then) {
  const Var<T> y = x.tape().make("linear", result_shape(x, w, b), {x, w, b});
  kernels::Product<T> product{.c = matrix(y.value()),
                              .a = matrix(x.value()),
                              .b = matrix(w.value()).transposed(),
                              .bias = b ? b.value().data() : nullptr,
                              .relu = then == Then::relu};
  const kernels::Method method = method_of(x.tape());
  PackedWeights<T>* packed = x.tape().packed_weights();
  const auto forward =
      kernels::chosen(method, product.c.rows, product.c.cols, product.a.cols, packed != nullptr);
  if (packed != nullptr && forward.products == Products::tiles)
    product.packed_b = packed->find(w.value(), forward.precision);
  if (product.packed_b == nullptr)
    product.upcoming = kernels::LinearPrefetch<T>{w.value(), y.value()}.during_y();
  kernels::multiply(product, forward);

  x.tape().record(y, [=](View<const T> upstream) {
    const Scope<T> temporary(x.tape());
    const kernels::LinearPrefetch<T> prefetch{w.value(), y.value()};
    const auto dy = matrix(then == Then::relu ? back_through_relu(y, upstream) : upstream);

    // dx += dy W,   dW += dyᵀ x,   db += Σ dy
    add_product<T>(x.grad_slot(), dy, matrix(w.value()), method, prefetch.during_dx());
    add_product<T>(w.grad_slot(), dy.transposed(), matrix(x.value()), method, prefetch.during_dw());
    if (b) kernels::add_column_sums<T>(dy, nullptr, b.grad().data());
  });
  return y;
}

}  // namespace

template <Real T>
Var<T> linear(Var<T> x, Var<T> w, Var<T> b) {
  return affine(x, w, b, Then::nothing);
}

template <Real T>
Var<T> linear_relu(Var<T> x, Var<T> w, Var<T> b) {
  return affine(x, w, b, Then::relu);
}

template Var<float> linear(Var<float>, Var<float>, Var<float>);
template Var<double> linear(Var<double>, Var<double>, Var<double>);
template Var<float> linear_relu(Var<float>, Var<float>, Var<float>);
template Var<double> linear_relu(Var<double>, Var<double>, Var<double>);

}  // namespace deepnet
