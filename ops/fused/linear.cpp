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

/// Sets y's gradient to 0 where y is: in place, unless someone will read it after backward.
template <Real T>
const T* back_through_relu(const Var<T>& y) {
  const View<T> dy = y.grad();
  T* gated = y.keeps_grad() ? y.tape().scratch(dy.size()).data() : dy.data();
  kernels::fastest<T>().relu_backward(dy.size(), y.value().data(), dy.data(), gated);
  return gated;
}

template <Real T>
kernels::LinearPrefetch<T> prefetch_for(const kernels::Matrix<const T>& w, const kernels::Matrix<const T>& y,
                                        kernels::Method method) {
  return {w, y, kernels::tiles<T>(method.precision).prefetch_step};
}

template <Real T>
Var<T> affine(Var<T> x, Var<T> w, Var<T> b, Then then) {
  const Var<T> y = x.tape().make("linear", result_shape(x, w, b), {x, w, b});
  const kernels::Matrix<const T> xs = matrix(x.value());
  const kernels::Matrix<const T> ws = matrix(w.value());
  const kernels::Matrix<T> ys = matrix(y.value());
  kernels::Product<T> product{.c = ys,
                              .a = xs,
                              .b = ws.transposed(),
                              .bias = b ? b.value().data() : nullptr,
                              .relu = then == Then::relu};
  const kernels::Method method = method_of(x.tape());
  PackedWeights<T>* packed = x.tape().packed_weights();
  const auto forward = kernels::chosen(method, ys.rows, ys.cols, xs.cols, packed != nullptr);
  if (packed != nullptr && forward.products == Products::tiles)
    product.packed_b = packed->find(w.value(), forward.precision);
  if (product.packed_b == nullptr) product.upcoming = prefetch_for<T>(ws, ys, forward).during_y();
  kernels::multiply(product, forward);

  x.tape().record(y, [=](const View<const T>& upstream) {
    const Scope<T> temporary(x.tape());
    auto dy = matrix(upstream);
    if (then == Then::relu) dy.data = back_through_relu(y);
    const auto prefetch = prefetch_for<T>(matrix(w.value()), matrix(y.value()), forward);

    // dx += dy W,   dW += dyᵀ x,   db += Σ dy
    add_product<T>(x.grad_slot(), dy, prefetch.w, method, prefetch.during_dx());
    const GradientSlot<T> dw = w.grad_slot();
    add_product<T>(dw, dy.transposed(), matrix(x.value()), method, prefetch.during_dw(dw.data));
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
