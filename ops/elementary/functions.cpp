#include <cmath>

#include "ops/activations.hpp"
#include "ops/elementary.hpp"
#include "ops/gradient_terms.hpp"

namespace deepnet {
namespace {

/// y = f(x) on each element. `slope(x, y)` gives f′(x).
template <Real T, typename Function, typename Slope>
Var<T> unary(const char* op, Var<T> x, Function f, Slope slope) {
  const Var<T> y = x.tape().make(op, x.shape(), {x});
  std::ranges::transform(x.value(), y.value().begin(), f);

  x.tape().record(y, [=](View<const T> dy) {
    const View<T> xs = x.value();
    const View<T> ys = y.value();
    const View<T> dx = x.grad();
    for (Index i = 0; i < dx.size(); ++i) dx[i] += dy[i] * slope(xs[i], ys[i]);
  });
  return y;
}

}  // namespace

template <Real T>
Var<T> exp(Var<T> x) {
  return unary(
      "exp", x, [](T v) { return std::exp(v); }, [](T, T y) { return y; });
}

template <Real T>
Var<T> log(Var<T> x) {
  return unary(
      "log", x, [](T v) { return std::log(v); }, [](T v, T) { return 1 / v; });
}

template <Real T>
Var<T> sqrt(Var<T> x) {
  return unary(
      "sqrt", x, [](T v) { return std::sqrt(v); }, [](T, T y) { return 1 / (2 * y); });
}

template <Real T>
Var<T> tanh(Var<T> x) {
  return unary(
      "tanh", x, [](T v) { return std::tanh(v); }, [](T, T y) { return 1 - y * y; });
}

template <Real T>
Var<T> sigmoid(Var<T> x) {
  return unary(
      "sigmoid", x, [](T v) { return 1 / (1 + std::exp(-v)); }, [](T, T y) { return y * (1 - y); });
}

template <Real T>
Var<T> pow(Var<T> x, std::type_identity_t<T> exponent) {
  return unary(
      "pow", x, [=](T v) { return std::pow(v, exponent); },
      [=](T v, T) { return exponent == 0 ? 0 : exponent * std::pow(v, exponent - 1); });
}

template <Real T>
Var<T> abs(Var<T> x) {
  return unary(
      "abs", x, [](T v) { return std::abs(v); }, [](T v, T) { return v == 0 ? 0 : std::copysign(T{1}, v); });
}

template <Real T>
Var<T> relu(Var<T> x) {
  return unary(
      "relu", x, [](T v) { return v < 0 ? 0 : v; }, [](T v, T) { return v > 0 ? T{1} : T{0}; });
}

template <Real T>
Var<T> gelu(Var<T> x) {
  const Var<T> y = x.tape().make("gelu", x.shape(), {x});
  kernels::fastest<T>().gelu(x.size(), x.value().data(), y.value().data());

  // dx += dy·(Φ(x) + x·φ(x))
  x.tape().record(y, [=](View<const T> dy) {
    add_written(x, [&](T* term) {
      kernels::fastest<T>().gelu_backward(x.size(), x.value().data(), dy.data(), term);
    });
  });
  return y;
}

template Var<float> exp(Var<float>);
template Var<double> exp(Var<double>);
template Var<float> log(Var<float>);
template Var<double> log(Var<double>);
template Var<float> sqrt(Var<float>);
template Var<double> sqrt(Var<double>);
template Var<float> tanh(Var<float>);
template Var<double> tanh(Var<double>);
template Var<float> sigmoid(Var<float>);
template Var<double> sigmoid(Var<double>);
template Var<float> pow(Var<float>, float);
template Var<double> pow(Var<double>, double);
template Var<float> abs(Var<float>);
template Var<double> abs(Var<double>);
template Var<float> relu(Var<float>);
template Var<double> relu(Var<double>);
template Var<float> gelu(Var<float>);
template Var<double> gelu(Var<double>);

}  // namespace deepnet
