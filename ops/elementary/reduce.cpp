#include <cmath>
#include <limits>

#include "ops/elementary.hpp"
#include "ops/elementary/axes.hpp"

namespace deepnet {
namespace {

/// Sums x down to a shape that broadcasts back to it; the gradient is that broadcast.
template <Real T>
Var<T> sum_to(Var<T> x, const Shape& shape) {
  const Var<T> y = x.tape().make("sum", shape, {x});
  {
    const Scope<T> temporary(x.tape());
    const View<T> xs = x.value();
    // In double, because a float sum stalls at 2²⁴.
    const std::span<double> sums = x.tape().template scratch<double>(shape.size());
    std::ranges::fill(sums, 0);
    walk_broadcast(xs.shape(), shape, shape, [&](Index i, Index to, Index) { sums[to] += xs[i]; });
    std::ranges::transform(sums, y.value().begin(), [](double sum) { return static_cast<T>(sum); });
  }

  x.tape().record(y, [=](View<const T> dy) {
    const View<T> dx = x.grad();
    walk_broadcast(dx.shape(), shape, shape, [&](Index i, Index from, Index) { dx[i] += dy[from]; });
  });
  return y;
}

}  // namespace

template <Real T>
Var<T> sum(Var<T> x) {
  return sum_to(x, {});
}

template <Real T>
Var<T> sum(Var<T> x, int axis) {
  return sum_to(x, Axis("sum", x.shape(), axis).resized(1));
}

template <Real T>
Var<T> mean(Var<T> x) {
  return sum(x) / static_cast<T>(x.size());
}

template <Real T>
Var<T> mean(Var<T> x, int axis) {
  const auto count = static_cast<T>(Axis("mean", x.shape(), axis).extent);
  return sum(x, axis) / count;
}

template <Real T>
Var<T> max(Var<T> x, int axis) {
  const Axis along("max", x.shape(), axis);
  require(along.extent > 0, "max: axis {} of {} is empty", axis, x.shape());
  const Shape shape = along.resized(1);
  const Var<T> y = x.tape().make("max", shape, {x});
  const View<T> xs = x.value();
  const View<T> ys = y.value();
  std::ranges::fill(ys, -std::numeric_limits<T>::infinity());
  walk_broadcast(xs.shape(), shape, shape, [&](Index i, Index to, Index) {
    if (xs[i] > ys[to] || std::isnan(xs[i])) ys[to] = xs[i];
  });
  x.tape().record(y, [=](View<const T> dy) {
    const Scope<T> temporary(x.tape());
    const std::span<Index> ties = x.tape().template scratch<Index>(shape.size());
    std::ranges::fill(ties, 0);
    const auto for_each_maximum = [&](auto visit) {
      walk_broadcast(xs.shape(), shape, shape, [&](Index i, Index to, Index) {
        if (xs[i] == ys[to] || std::isnan(xs[i])) visit(i, to);
      });
    };
    for_each_maximum([&](Index, Index to) { ++ties[to]; });
    const View<T> dx = x.grad();
    for_each_maximum([&](Index i, Index to) { dx[i] += dy[to] / static_cast<T>(ties[to]); });
  });
  return y;
}

template Var<float> max(Var<float>, int);
template Var<double> max(Var<double>, int);
template Var<float> sum(Var<float>);
template Var<double> sum(Var<double>);
template Var<float> sum(Var<float>, int);
template Var<double> sum(Var<double>, int);
template Var<float> mean(Var<float>);
template Var<double> mean(Var<double>);
template Var<float> mean(Var<float>, int);
template Var<double> mean(Var<double>, int);

}  // namespace deepnet
