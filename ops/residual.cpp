#include "ops/fused.hpp"
#include "ops/kernels/long_sum.hpp"

namespace deepnet {
namespace {

/// The kernels' view of a sum, checked.
template <Real T>
kernels::Sum<T> terms_of(const char* op, const ResidualSum<T>& sum) {
  const View<T> branch = sum.branch.value();
  const Dropout& dropout = sum.dropout;
  if (sum.skip) {
    require(sum.skip.shape() == branch.shape(), "{}: the skip is {} but the branch is {}", op,
            sum.skip.shape(), branch.shape());
  }
  require(dropout.rate >= 0 && static_cast<float>(dropout.rate) < 1,
          "{}: the dropout rate {} is not in [0, 1)", op, dropout.rate);
  require(dropout.row_keys.empty() || length(dropout.row_keys) == branch.rows(),
          "{}: {} dropout keys for {} rows", op, dropout.row_keys.size(), branch.rows());
  const bool keyed = dropout.rate > 0 && !dropout.row_keys.empty();
  return {branch.rows(),
          branch.cols(),
          branch.data(),
          static_cast<T>(sum.branch_scale),
          sum.skip ? sum.skip.value().data() : nullptr,
          static_cast<T>(sum.skip_scale),
          {static_cast<float>(dropout.rate), static_cast<std::uint32_t>(dropout.key.bits()),
           keyed ? sum.branch.tape().keep(dropout.row_keys).data() : nullptr}};
}

/// Some rows of a norm.
template <Real T>
kernels::Norm<T> rows_of(kernels::Norm<T> norm, Index first, Index rows) {
  norm.input.rows = rows;
  norm.input.branch += first * norm.input.cols;
  if (norm.input.skip != nullptr) norm.input.skip += first * norm.input.cols;
  norm.input.mask.first_row = first;
  norm.means += first;
  norm.variances += first;
  return norm;
}

}  // namespace

template <Real T>
Var<T> residual(const ResidualSum<T>& sum) {
  const kernels::Sum<T> terms = terms_of("residual", sum);
  const Var<T> skip = sum.skip;
  const Var<T> branch = sum.branch;
  const Var<T> y = branch.tape().make("residual", branch.shape(), {skip, branch});
  kernels::fastest<T>().sum(terms, y.value().data());

  branch.tape().record(y, [=](View<const T> dy) {
    const GradientSlot<T> dbranch = branch.grad_slot();  // += branch_scale·dropout(dy), under the same mask
    kernels::fastest<T>().sum({terms.rows, terms.cols, dy.data(), terms.branch_scale,
                               dbranch.accumulate ? dbranch.data : nullptr, 1, terms.mask},
                              dbranch.data);
    if (!skip) return;
    const GradientSlot<T> dskip = skip.grad_slot();  // += skip_scale·dy
    kernels::add_scaled(dy.size(), dy.data(), terms.skip_scale, dskip.data, dskip.accumulate);
  });
  return y;
}

template <Real T>
Var<T> residual_norm(const ResidualSum<T>& sum, NormKind kind, Var<T> gain, Var<T> bias,
                     double* input_squares) {
  const kernels::Sum<T> terms = terms_of("norm", sum);
  const Var<T> skip = sum.skip;
  const Var<T> branch = sum.branch;
  require(gain.shape() == Shape{terms.cols}, "norm: x is {} but the gain is {}", branch.shape(),
          gain.shape());
  if (bias)
    require(bias.shape() == gain.shape(), "norm: the gain is {} but the bias is {}", gain.shape(),
            bias.shape());

  Tape<T>& tape = branch.tape();
  const Var<T> y = tape.make("norm", branch.shape(), {skip, branch, gain, bias});
  const kernels::Norm<T> norm{terms,
                              kind == NormKind::layer,
                              gain.value().data(),
                              bias ? bias.value().data() : nullptr,
                              tape.scratch(terms.rows).data(),
                              tape.scratch(terms.rows).data()};
  kernels::fastest<T>().norm(norm, y.value().data());
  if (input_squares != nullptr) {
    double total = kernels::fastest<T>().dot(terms.rows, norm.means, norm.means);
    for (Index r = 0; r < terms.rows; ++r) total += norm.variances[r];
    *input_squares = total * static_cast<double>(terms.cols);
  }

  tape.record(y, [=](View<const T> dy) {
    const Scope<T> temporary(y.tape());
    // These two are zeroed first, so that if one is also x, its slot below is added to and not written over.
    const View<T> dgain = gain.grad();
    const View<T> dbias = bias ? bias.grad() : View<T>();
    const GradientSlot<T> dbranch = branch.grad_slot();
    const GradientSlot<T> dskip = skip ? skip.grad_slot() : GradientSlot<T>{};
    T* scratch = y.tape().scratch(kernels::kNormRows * dy.cols()).data();
    const auto add_rows = [&](Index first, Index rows) {
      const Index at = first * dy.cols();
      kernels::fastest<T>().norm_backward(
          rows_of(norm, first, rows),
          {dy.data() + at, dgain.data(), dbias.data(), dbranch.data + at, dbranch.accumulate,
           skip ? dskip.data + at : nullptr, dskip.accumulate, scratch});
    };
    kernels::sum_in_blocks<T>(dy.rows(), {kernels::matrix(dgain), kernels::matrix(dbias)}, add_rows);
  });
  return y;
}

template Var<float> residual(const ResidualSum<float>&);
template Var<double> residual(const ResidualSum<double>&);
template Var<float> residual_norm(const ResidualSum<float>&, NormKind, Var<float>, Var<float>, double*);
template Var<double> residual_norm(const ResidualSum<double>&, NormKind, Var<double>, Var<double>, double*);

}  // namespace deepnet
