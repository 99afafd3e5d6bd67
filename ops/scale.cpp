#include "ops/fused.hpp"
#include "ops/kernels/long_sum.hpp"

namespace deepnet {

template <Real T>
Var<T> scale(Var<T> x, Var<T> factors) {
  const bool one_for_all = factors.size() == 1;
  require(one_for_all || factors.shape() == Shape{x.cols()}, "scale: x is {} but the factors are {}",
          x.shape(), factors.shape());
  const auto multiply = [=](View<const T> in, T* out, bool accumulate) {
    if (one_for_all) return kernels::add_scaled(in.size(), in.data(), factors.item(), out, accumulate);
    kernels::fastest<T>().scale_columns(kernels::matrix(in), factors.value().data(), out, accumulate);
  };
  const Var<T> y = x.tape().make("scale", x.shape(), {x, factors});
  multiply(x.value(), y.value().data(), false);

  x.tape().record(y, [=](View<const T> dy) {
    const GradientSlot<T> dx = x.grad_slot();
    multiply(dy, dx.data, dx.accumulate);
    if (one_for_all) {  // dfactors += Σ dy ∘ x
      factors.grad()[0] += static_cast<T>(kernels::fastest<T>().dot(dy.size(), dy.data(), x.value().data()));
    } else {
      kernels::add_column_sums<T>(kernels::matrix(dy), x.value().data(), factors.grad().data());
    }
  });
  return y;
}

template Var<float> scale(Var<float>, Var<float>);
template Var<double> scale(Var<double>, Var<double>);

}  // namespace deepnet
