#include "ops/fused.hpp"
#include "ops/gradient_terms.hpp"
#include "ops/kernels/long_sum.hpp"

namespace deepnet {

template <Real T>
Var<T> scale(Var<T> x, Var<T> factors) {
  const bool one_for_all = factors.size() == 1;
  require(one_for_all || factors.shape() == Shape{x.cols()}, "scale: x is {} but the factors are {}",
          x.shape(), factors.shape());
  const auto multiply = [=](View<const T> in, GradientSlot<T> out) {
    if (one_for_all) return add_scaled(out, factors.item(), in);
    kernels::fastest<T>().scale_columns(kernels::matrix(in), factors.value().data(), out.data,
                                        out.accumulate);
  };
  const Var<T> y = x.tape().make("scale", x.shape(), {x, factors});
  multiply(x.value(), {.data = y.value().data()});

  x.tape().record(y, [=](View<const T> dy) {
    // dx += dy ∘ factors,   dfactors += Σ dy ∘ x
    multiply(dy, x.grad_slot());
    if (one_for_all) {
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
