#include <cmath>
#include <functional>

#include "ops/elementary.hpp"
#include "ops/elementary/axes.hpp"
#include "ops/elementary/broadcast_gradient.hpp"

namespace deepnet {
namespace {

/// y = f(a, b) on each element. `slopes(a, b)` gives ∂f/∂a and ∂f/∂b.
template <Real T, typename Function, typename Slopes>
Var<T> binary(const char* op, Var<T> a, Var<T> b, Function f, Slopes slopes) {
  const Var<T> y = a.tape().make(op, broadcast(op, a.shape(), b.shape()), {a, b});
  const View<T> as = a.value();
  const View<T> bs = b.value();
  const View<T> ys = y.value();
  walk_broadcast(ys.shape(), as.shape(), bs.shape(),
                 [&](Index i, Index i_a, Index i_b) { ys[i] = f(as[i_a], bs[i_b]); });

  a.tape().record(y, [=](View<const T> dy) {
    const Scope<T> temporary(a.tape());
    const BroadcastGradient<T> da(a);
    const BroadcastGradient<T> db(b);
    // An element that was broadcast is visited many times, which sums its gradient.
    walk_broadcast(dy.shape(), as.shape(), bs.shape(), [&](Index i, Index i_a, Index i_b) {
      const auto [by_a, by_b] = slopes(as[i_a], bs[i_b]);
      da[i_a] += dy[i] * by_a;
      db[i_b] += dy[i] * by_b;
    });
    da.send();
    db.send();
  });
  return y;
}

}  // namespace

template <Real T>
Var<T> operator+(Var<T> a, Var<T> b) {
  return binary("add", a, b, std::plus(), [](T, T) { return std::pair<T, T>(1, 1); });
}

template <Real T>
Var<T> operator-(Var<T> a, Var<T> b) {
  return binary("subtract", a, b, std::minus(), [](T, T) { return std::pair<T, T>(1, -1); });
}

template <Real T>
Var<T> operator*(Var<T> a, Var<T> b) {
  return binary("multiply", a, b, std::multiplies(), [](T x, T y) { return std::pair(y, x); });
}

template <Real T>
Var<T> operator/(Var<T> a, Var<T> b) {
  return binary("divide", a, b, std::divides(), [](T x, T y) { return std::pair(1 / y, -x / y / y); });
}

template <Real T>
Var<T> pow(Var<T> x, Var<T> exponent) {
  return binary(
      "pow", x, exponent, [](T v, T p) { return std::pow(v, p); },
      [](T v, T p) {
        return std::pair<T, T>(p == 0 ? 0 : p * std::pow(v, p - 1),
                               v == 0 && p >= 0 ? 0 : std::pow(v, p) * std::log(v));
      });
}

template Var<float> pow(Var<float>, Var<float>);
template Var<double> pow(Var<double>, Var<double>);
template Var<float> operator+(Var<float>, Var<float>);
template Var<double> operator+(Var<double>, Var<double>);
template Var<float> operator-(Var<float>, Var<float>);
template Var<double> operator-(Var<double>, Var<double>);
template Var<float> operator*(Var<float>, Var<float>);
template Var<double> operator*(Var<double>, Var<double>);
template Var<float> operator/(Var<float>, Var<float>);
template Var<double> operator/(Var<double>, Var<double>);

}  // namespace deepnet
