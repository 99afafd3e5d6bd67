#include "ops/elementary.hpp"
#include "ops/elementary/axes.hpp"
#include "ops/elementary/broadcast_gradient.hpp"
#include "ops/gradient_terms.hpp"

namespace deepnet {
namespace {

Shape leading_axes(const Shape& shape) {
  Shape leading;
  for (int axis = 0; axis + 2 < shape.rank(); ++axis) leading.append(shape[axis]);
  return leading;
}

/// The i-th matrix of a tensor that is a stack of them.
template <typename T>
kernels::Matrix<T> matrix_at(const View<T>& x, Index i) {
  const Index rows = x.shape()[x.shape().rank() - 2];
  return kernels::matrix(x.row(i * rows), rows, x.cols());
}

/// Adds left × right to the i-th matrix of `gradient`.
template <Real T>
void add_product(Tape<T>& tape, const BroadcastGradient<T>& gradient, Index i, kernels::Matrix<const T> left,
                 kernels::Matrix<const T> right) {
  const Scope<T> temporary(tape);
  const std::span<T> product = tape.scratch(left.rows * right.cols);
  kernels::multiply<T>({kernels::matrix(product.data(), left.rows, right.cols), left, right},
                       method_of(tape));
  for (Index j = 0; j < length(product); ++j) gradient[i * length(product) + j] += product[j];
}

}  // namespace

template <Real T>
Var<T> matmul(Var<T> a, Var<T> b) {
  const Shape of_a = a.shape();
  const Shape of_b = b.shape();
  require(of_a.rank() >= 2 && of_b.rank() >= 2 && of_a.cols() == of_b[of_b.rank() - 2],
          "matmul: cannot multiply {} by {}", of_a, of_b);
  const Shape stack = broadcast("matmul", leading_axes(of_a), leading_axes(of_b));
  const auto for_each_pair = [=](auto visit) {
    walk_broadcast(stack, leading_axes(of_a), leading_axes(of_b), visit);
  };
  Shape shape = stack;
  shape.append(of_a[of_a.rank() - 2]);
  shape.append(of_b.cols());

  const Var<T> y = a.tape().make("matmul", shape, {a, b});
  for_each_pair([&](Index i, Index i_a, Index i_b) {
    kernels::multiply<T>({matrix_at(y.value(), i), matrix_at(a.value(), i_a), matrix_at(b.value(), i_b)},
                         method_of(a.tape()));
  });

  a.tape().record(y, [=](View<const T> dy) {
    const Scope<T> temporary(a.tape());
    const BroadcastGradient<T> da(a);
    const BroadcastGradient<T> db(b);
    for_each_pair([&](Index i, Index i_a, Index i_b) {
      // da += dy bᵀ,  db += aᵀ dy
      add_product<T>(a.tape(), da, i_a, matrix_at(dy, i), matrix_at(b.value(), i_b).transposed());
      add_product<T>(a.tape(), db, i_b, matrix_at(a.value(), i_a).transposed(), matrix_at(dy, i));
    });
    da.send();
    db.send();
  });
  return y;
}

template Var<float> matmul(Var<float>, Var<float>);
template Var<double> matmul(Var<double>, Var<double>);

}  // namespace deepnet
