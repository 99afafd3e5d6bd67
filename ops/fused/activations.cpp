#include "ops/activations.hpp"

#include "ops/gradient_terms.hpp"

namespace deepnet {

template <Real T>
Var<T> gelu_tanh(Var<T> x) {
  const Var<T> y = x.tape().make("gelu_tanh", x.shape(), {x});
  kernels::fastest<T>().gelu_tanh(x.size(), x.value().data(), y.value().data());

  // It is x·σ(z), with z twice the argument of the tanh.   dx += dy·σ(z)·(1 + x·(1 − σ(z))·dz/dx)
  x.tape().record(y, [=](View<const T> dy) {
    add_written(x, [&](T* term) {
      kernels::fastest<T>().gelu_tanh_backward(x.size(), x.value().data(), dy.data(), term);
    });
  });
  return y;
}

template <Real T>
Var<T> swiglu(Var<T> x) {
  require(x.shape().rank() == 2 && x.cols() % 2 == 0, "swiglu: x is {}, not a matrix of two halves",
          x.shape());
  const Var<T> y = x.tape().make("swiglu", {x.rows(), x.cols() / 2}, {x});
  kernels::fastest<T>().swiglu(kernels::matrix(x.value()), y.value().data());

  // dg += dy·u·σ(g)·(1 + g·(1 − σ(g))),   du += dy·g·σ(g)
  x.tape().record(y, [=](View<const T> dy) {
    add_written(x, [&](T* term) {
      kernels::fastest<T>().swiglu_backward(kernels::matrix(x.value()), dy.data(), term);
    });
  });
  return y;
}

template Var<float> gelu_tanh(Var<float>);
template Var<double> gelu_tanh(Var<double>);
template Var<float> swiglu(Var<float>);
template Var<double> swiglu(Var<double>);

}  // namespace deepnet
