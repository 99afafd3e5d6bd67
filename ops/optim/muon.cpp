#include "ops/optim/muon.hpp"

namespace deepnet {
namespace {

using kernels::Matrix;

/// out = a·x + b·y
template <Real T>
void combine(Index count, double a, const T* x, double b, const T* y, T* out) {
  kernels::fastest<T>().sum({1, count, x, static_cast<T>(a), y, static_cast<T>(b)}, out);
}

/// One Newton-Schulz step: next = gain·(3.4445·I − 4.7750·A + 2.0315·A²)·x, with A = x xᵀ. A tall x is taken
/// from the right instead, so that A is the smaller square. `squares` has room for two of those.
template <Real T>
void newton_schulz(Matrix<const T> x, double gain, T* next, T* squares, kernels::Method method) {
  const bool tall = x.rows > x.cols;
  const Matrix<const T> wide = tall ? x.transposed() : x;
  const Index n = wide.rows;
  const Matrix<T> a = kernels::matrix(squares, n, n);
  const Matrix<T> polynomial = kernels::matrix(squares + n * n, n, n);
  kernels::multiply<T>({a, wide, wide.transposed()}, method);
  kernels::multiply<T>({polynomial, a, a}, method);
  combine<T>(n * n, gain * 2.0315, polynomial.data, gain * -4.7750, a.data, polynomial.data);
  for (Index i = 0; i < n; ++i) polynomial(i, i) += static_cast<T>(gain * 3.4445);
  const Matrix<T> out = kernels::matrix(next, x.rows, x.cols);
  kernels::multiply(tall ? kernels::Product<T>{out, x, polynomial} : kernels::Product<T>{out, polynomial, x},
                    method);
}

}  // namespace

template <Real T>
const T* muon_direction(View<const T> gradient, T clip, T* momentum, Products products,
                        std::vector<T>& scratch) {
  constexpr double kMomentum = 0.95;
  constexpr int kSteps = 5;
  const Index count = gradient.size();
  const auto [shorter, longer] = std::minmax({gradient.rows(), gradient.cols()});
  scratch.resize(std::max(length(scratch), 2 * count + 2 * shorter * shorter));
  T* x = scratch.data();
  T* next = x + count;
  T* squares = next + count;

  combine<T>(count, (1 - kMomentum) * clip, gradient.data(), kMomentum, momentum, momentum);
  combine<T>(count, (1 - kMomentum) * clip, gradient.data(), kMomentum, momentum, x);
  // With no epsilon, which a deep model's gradients would fall below.
  const double norm = kernels::root(kernels::sum_of_squares<T>({x, {count}}));
  if (norm < std::numeric_limits<T>::min()) return x;
  kernels::fastest<T>().scale_and_shift(count, x, static_cast<T>(1 / norm), 0);

  for (int step = 1; step <= kSteps; ++step) {
    const double gain = step == kSteps ? 0.2 * std::sqrt(longer) : 1;
    newton_schulz<T>(kernels::matrix(x, gradient.rows(), gradient.cols()), gain, next, squares, {products});
    std::swap(x, next);
  }
  return x;
}

template const float* muon_direction(View<const float>, float, float*, Products, std::vector<float>&);
template const double* muon_direction(View<const double>, double, double*, Products, std::vector<double>&);

}  // namespace deepnet
