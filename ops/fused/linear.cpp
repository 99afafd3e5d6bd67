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

/// dy where y > 0 and 0 elsewhere.
template <Real T>
kernels::Matrix<const T> back_through_relu(const kernels::Matrix<const T>& y, const T* dy, Tape<T>& tape) {
  T* gated = tape.scratch(y.rows * y.cols).data();
  kernels::fastest<T>().relu_backward(y.rows * y.cols, y.data, dy, gated);
  return matrix(gated, y.rows, y.cols);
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
  const kernels::LinearPrefetch<T> prefetch{ws, ys, kernels::tiles<T>(forward.precision).prefetch_step};
  if (product.packed_b == nullptr) product.upcoming = prefetch.during_y();
  kernels::multiply(product, forward);

  x.tape().record(y, [=](const View<const T>& upstream) {
    const Scope<T> temporary(x.tape());
    const auto dy =
        then == Then::relu ? back_through_relu(prefetch.y, upstream.data(), x.tape()) : matrix(upstream);

    // dx += dy W,   dW += dyᵀ x,   db += Σ dy
    add_product<T>(x.grad_slot(), dy, prefetch.w, method, prefetch.during_dx());
    const GradientSlot<T> dw = w.grad_slot();
    add_product<T>(dw, dy.transposed(), xs, method, prefetch.during_dw(dw.data));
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
