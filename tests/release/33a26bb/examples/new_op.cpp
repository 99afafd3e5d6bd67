#include <cmath>
#include <deepnet/deepnet.hpp>

using namespace deepnet;

/// y = log(1 + eˣ), whose slope is the sigmoid.
template <Real T>
Var<T> softplus(Var<T> x) {
  const Var<T> y = x.tape().make("softplus", x.shape(), {x});
  for (Index i = 0; i < x.size(); ++i) y.value()[i] = std::log1p(std::exp(x.value()[i]));

  x.tape().record(y, [=](View<const T> dy) {
    for (Index i = 0; i < x.size(); ++i) x.grad()[i] += dy[i] / (1 + std::exp(-x.value()[i]));
  });
  return y;
}

int main() {
  const double error =
      gradient_error([](const auto& x) { return softplus(matmul(x[0], x[1])); }, {{2, 3}, {3, 4}});
  fmt::print("the gradient is {}: it is off by {:.0e}\n", error < 1e-7 ? "right" : "wrong", error);
}
