#include "ops/fused.hpp"
#include "ops/kernels/kernels.hpp"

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
  return {branch.rows(),
          branch.cols(),
          branch.data(),
          static_cast<T>(sum.branch_scale),
          sum.skip ? sum.skip.value().data() : nullptr,
          static_cast<T>(sum.skip_scale),
          {static_cast<float>(dropout.rate), static_cast<std::uint32_t>(dropout.key.bits()),
           dropout.row_keys.empty() ? nullptr : dropout.row_keys.data()}};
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
    const GradientSlot<T> dbranch = branch.grad_slot();
    const GradientSlot<T> dskip = skip ? skip.grad_slot() : GradientSlot<T>{};
    kernels::fastest<T>().norm_backward(
        norm,
        {dy.data(), gain.grad().data(), bias ? bias.grad().data() : nullptr, dbranch.data, dbranch.accumulate,
         dskip.data, dskip.accumulate, y.tape().scratch(kernels::kNormRows * dy.cols()).data()});
  });
  return y;
}

template Var<float> residual(const ResidualSum<float>&);
template Var<double> residual(const ResidualSum<double>&);
template Var<float> residual_norm(const ResidualSum<float>&, NormKind, Var<float>, Var<float>, double*);
template Var<double> residual_norm(const ResidualSum<double>&, NormKind, Var<double>, Var<double>, double*);

}  // namespace deepnet
