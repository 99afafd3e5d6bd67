#include <cmath>
#include <numeric>

#include "ops/elementary.hpp"

namespace deepnet {

template <Real T>
Var<T> log_softmax(Var<T> x) {
  require(x.cols() > 0, "softmax: the last axis of {} is empty", x.shape());
  const Var<T> y = x.tape().make("log_softmax", x.shape(), {x});
  const Index cols = x.cols();
  for (Index r = 0; r < x.rows(); ++r) {
    const T* in = x.value().row(r);
    const T top = *std::max_element(in, in + cols);  // subtracted first, so that exp cannot overflow
    double total = 0;
    for (Index c = 0; c < cols; ++c) total += std::exp(in[c] - top);
    const auto log_total = static_cast<T>(std::log(total));
    std::transform(in, in + cols, y.value().row(r), [=](T v) { return v - top - log_total; });
  }

  x.tape().record(y, [=](View<const T> dy) {  // dx = dy − softmax(x)·Σ dy
    for (Index r = 0; r < dy.rows(); ++r) {
      const auto total = static_cast<T>(std::accumulate(dy.row(r), dy.row(r) + cols, 0.0));
      const T* out = y.value().row(r);
      T* dx = x.grad().row(r);
      for (Index c = 0; c < cols; ++c) dx[c] += dy.row(r)[c] - std::exp(out[c]) * total;
    }
  });
  return y;
}

template <Real T>
Var<T> softmax(Var<T> x) {
  return exp(log_softmax(x));
}

template Var<float> log_softmax(Var<float>);
template Var<double> log_softmax(Var<double>);
template Var<float> softmax(Var<float>);
template Var<double> softmax(Var<double>);

}  // namespace deepnet
