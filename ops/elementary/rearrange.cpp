#include "ops/elementary.hpp"
#include "ops/elementary/axes.hpp"
#include "ops/elementary/broadcast_gradient.hpp"
#include "ops/gradient_terms.hpp"

namespace deepnet {
namespace {

/// Calls visit(in_part, in_whole, count) for each contiguous run of the `extent` entries from `start`.
template <typename Visit>
void for_each_run(const Axis& whole, Index start, Index extent, Visit visit) {
  for (Index i = 0; i < whole.outer; ++i) {
    visit(i * extent * whole.inner, (i * whole.extent + start) * whole.inner, extent * whole.inner);
  }
}

}  // namespace

template <Real T>
Var<T> reshape(Var<T> x, const Shape& shape) {
  require(shape.size() == x.size(), "reshape: {} does not have the size of {}", shape, x.shape());
  const Var<T> y = x.tape().make("reshape", shape, {x});
  std::ranges::copy(x.value(), y.value().begin());

  x.tape().record(y, [=](View<const T> dy) { add_scaled<T>(x.grad_slot(), 1, dy); });
  return y;
}

template <Real T>
Var<T> transpose(Var<T> x, int first, int second) {
  const Axis one("transpose", x.shape(), first);
  const Axis other("transpose", x.shape(), second);
  const Shape shape = Axis("transpose", one.resized(other.extent), second).resized(one.extent);
  Strides strides = strides_within(x.shape(), x.shape());
  std::swap(strides[one.number], strides[other.number]);

  const Var<T> y = x.tape().make("transpose", shape, {x});
  const View<T> xs = x.value();
  const View<T> ys = y.value();
  walk(shape, strides, strides, [&](Index i, Index from, Index) { ys[i] = xs[from]; });

  x.tape().record(y, [=](View<const T> dy) {
    const View<T> dx = x.grad();
    walk(shape, strides, strides, [&](Index i, Index from, Index) { dx[from] += dy[i]; });
  });
  return y;
}

template <Real T>
Var<T> slice(Var<T> x, int axis, Index start, Index count) {
  const Axis whole("slice", x.shape(), axis);
  require(start >= 0 && count >= 0 && start <= whole.extent - count,
          "slice: axis {} of {} has no {} entries from {}", axis, x.shape(), count, start);
  const Var<T> y = x.tape().make("slice", whole.resized(count), {x});
  const T* xs = x.value().data();
  T* ys = y.value().data();
  for_each_run(whole, start, count,
               [&](Index in_y, Index in_x, Index run) { std::copy_n(xs + in_x, run, ys + in_y); });

  x.tape().record(y, [=](View<const T> dy) {
    T* dx = x.grad().data();
    for_each_run(whole, start, count, [&](Index in_y, Index in_x, Index run) {
      kernels::add_scaled<T>(run, dy.data() + in_y, 1, dx + in_x, true);
    });
  });
  return y;
}

template <Real T>
Var<T> concatenate(Var<T> a, Var<T> b, int axis) {
  const Axis of_a("concatenate", a.shape(), axis);
  const Axis of_b("concatenate", b.shape(), axis);
  require(of_a.resized(0) == of_b.resized(0), "concatenate: {} and {} differ off axis {}", a.shape(),
          b.shape(), axis);
  const Var<T> y = a.tape().make("concatenate", of_a.resized(of_a.extent + of_b.extent), {a, b});
  const Axis whole("concatenate", y.shape(), axis);
  const auto for_both = [=](auto visit) {
    for_each_run(whole, 0, of_a.extent, [&](auto... run) { visit(a, run...); });
    for_each_run(whole, of_a.extent, of_b.extent, [&](auto... run) { visit(b, run...); });
  };
  for_both([&](Var<T> x, Index in_x, Index in_y, Index run) {
    std::copy_n(x.value().data() + in_x, run, y.value().data() + in_y);
  });

  a.tape().record(y, [=](View<const T> dy) {
    for_both([&](Var<T> x, Index in_x, Index in_y, Index run) {
      kernels::add_scaled<T>(run, dy.data() + in_y, 1, x.grad().data() + in_x, true);
    });
  });
  return y;
}

template <Real T>
Var<T> gather(Var<T> x, std::span<const Index> positions, const Shape& shape) {
  require(length(positions) == shape.size(), "gather: {} positions do not fill {}", positions.size(), shape);
  const Var<T> y = x.tape().make("gather", shape, {x});
  const View<T> xs = x.value();
  std::ranges::transform(positions, y.value().begin(), [&](Index at) {
    require(at >= 0 && at < xs.size(), "gather: {} has no element {}", xs.shape(), at);
    return xs[at];
  });
  x.tape().record(y, [=, kept = x.tape().keep(positions)](View<const T> dy) {
    const Scope<T> temporary(x.tape());
    const BroadcastGradient<T> dx(x);
    for (Index i = 0; i < dy.size(); ++i) dx[kept[i]] += dy[i];
    dx.send();
  });
  return y;
}

template <Real T>
Var<T> detach(Var<T> x) {
  const Var<T> y = x.tape().make("detach", x.shape(), {x});
  std::ranges::copy(x.value(), y.value().begin());
  return y;
}

template Var<float> gather(Var<float>, std::span<const Index>, const Shape&);
template Var<double> gather(Var<double>, std::span<const Index>, const Shape&);
template Var<float> detach(Var<float>);
template Var<double> detach(Var<double>);
template Var<float> reshape(Var<float>, const Shape&);
template Var<double> reshape(Var<double>, const Shape&);
template Var<float> transpose(Var<float>, int, int);
template Var<double> transpose(Var<double>, int, int);
template Var<float> slice(Var<float>, int, Index, Index);
template Var<double> slice(Var<double>, int, Index, Index);
template Var<float> concatenate(Var<float>, Var<float>, int);
template Var<double> concatenate(Var<double>, Var<double>, int);

}  // namespace deepnet
