#include "ops/fused.hpp"
#include "ops/kernels/long_sum.hpp"
#include "ops/kernels/multiply.hpp"

namespace deepnet {
namespace {

// A deep model's weights and activations do not fit in cache, but each lies in the order it is used: forward
// walks up through them, and backward down. So every product fetches a little of what lies beyond it.
constexpr Index kWeightsAhead = 48 << 10;
Index activations_ahead(Index tokens) { return std::min<Index>(tokens << 10, 256 << 10); }

template <Real T>
Var<T> affine(Var<T> x, Var<T> w, Var<T> b, bool relu) {
  using kernels::matrix;
  const Shape input = x.shape();
  require(input.rank() > 0 && w.shape().rank() == 2 && input.cols() == w.cols(),
          "linear: x is {} but w is {}", input, w.shape());
  if (b) require(b.shape() == Shape{w.rows()}, "linear: w is {} but b is {}", w.shape(), b.shape());
  Shape output;
  for (int axis = 0; axis < input.rank(); ++axis)
    output.append(axis + 1 < input.rank() ? input[axis] : w.rows());

  const Var<T> y = x.tape().make("linear", output, {x, w, b});
  kernels::multiply<T>(
      {matrix(y.value()),
       matrix(x.value()),
       matrix(w.value()).transposed(),
       false,
       b ? b.value().data() : nullptr,
       relu,
       {{{w.value().end(), 0, kWeightsAhead}, {y.value().end(), 0, activations_ahead(y.rows()) * 3 / 2}}}},
      x.tape().products());

  x.tape().record(y, [=](View<const T> upstream) {
    const Scope<T> temporary(x.tape());
    kernels::Matrix<const T> dy = matrix(upstream);
    if (relu) {
      T* gated = x.tape().scratch(y.size()).data();
      kernels::fastest<T>().relu_backward(y.size(), y.value().data(), dy.data, gated);
      dy.data = gated;
    }
    const Index ahead = activations_ahead(dy.rows);
    const GradientSlot<T> dx = x.grad_slot();  // += dy W
    kernels::multiply<T>({matrix(dx.data, x.rows(), x.cols()),
                          dy,
                          matrix(w.value()),
                          dx.accumulate,
                          nullptr,
                          false,
                          {{{w.value().data(), 0, -kWeightsAhead}, {y.value().data(), 0, -ahead}}}},
                         x.tape().products());
    const GradientSlot<T> dw = w.grad_slot();  // += dyᵀ x
    kernels::multiply<T>(
        {matrix(dw.data, w.rows(), w.cols()),
         dy.transposed(),
         matrix(x.value()),
         dw.accumulate,
         nullptr,
         false,
         {{{w.final_gradient(), 0, w.final_gradient() != nullptr ? w.size() * Index{sizeof(T)} : 0},
           {y.value().data(), -ahead, -ahead}}}},
        x.tape().products());
    if (b) kernels::add_column_sums<T>(dy, nullptr, b.grad().data());  // Σ dy
  });
  return y;
}

}  // namespace

template <Real T>
Var<T> linear(Var<T> x, Var<T> w, Var<T> b) {
  return affine(x, w, b, false);
}

template <Real T>
Var<T> linear_relu(Var<T> x, Var<T> w, Var<T> b) {
  return affine(x, w, b, true);
}

template Var<float> linear(Var<float>, Var<float>, Var<float>);
template Var<double> linear(Var<double>, Var<double>, Var<double>);
template Var<float> linear_relu(Var<float>, Var<float>, Var<float>);
template Var<double> linear_relu(Var<double>, Var<double>, Var<double>);

}  // namespace deepnet
