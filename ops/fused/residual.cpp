#include <numeric>

#include "ops/fused.hpp"
#include "ops/gradient_terms.hpp"
#include "ops/kernels/long_sum.hpp"
#include "ops/kernels/workspace.hpp"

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
  return {.rows = branch.rows(),
          .cols = branch.cols(),
          .branch = branch.data(),
          .branch_scale = static_cast<T>(sum.branch_scale),
          .skip = sum.skip ? sum.skip.value().data() : nullptr,
          .skip_scale = static_cast<T>(sum.skip_scale),
          .mask = {.rate = static_cast<float>(dropout.rate),
                   .key = static_cast<std::uint32_t>(dropout.key.bits()),
                   .row_keys = keyed ? sum.branch.tape().keep(dropout.row_keys).data() : nullptr}};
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

/// Σ s² over all that entered a norm, from its rows' means and variances.
template <Real T>
double input_squares_of(const kernels::Norm<T>& norm) {
  const double total = kernels::fastest<T>().dot(norm.input.rows, norm.means, norm.means) +
                       std::transform_reduce(norm.variances, norm.variances + norm.input.rows, 0.0,
                                             std::plus(), [](double variance) { return variance; });
  return total * static_cast<double>(norm.input.cols);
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
    // dbranch += branch_scale·dropout(dy), under the same mask;   dskip += skip_scale·dy
    add_masked(branch.grad_slot(), terms.branch_scale, dy, terms.mask);
    if (skip) add_scaled(skip.grad_slot(), terms.skip_scale, dy);
  });
  return y;
}

template <Real T>
Var<T> residual_norm(const ResidualSum<T>& sum, NormKind kind, Var<T> gain, Var<T> bias,
                     double* input_squares, double epsilon) {
  const kernels::Sum<T> terms = terms_of("norm", sum);
  const Var<T> skip = sum.skip;
  const Var<T> branch = sum.branch;
  if (!gain) {
    gain = branch.tape().make("constant", {terms.cols});
    std::ranges::fill(gain.value(), T{1});
  }
  require(gain.shape() == Shape{terms.cols}, "norm: x is {} but the gain is {}", branch.shape(),
          gain.shape());
  if (bias)
    require(bias.shape() == gain.shape(), "norm: the gain is {} but the bias is {}", gain.shape(),
            bias.shape());

  Tape<T>& tape = branch.tape();
  const Var<T> y = tape.make("norm", branch.shape(), {skip, branch, gain, bias});
  const kernels::Norm<T> norm{.input = terms,
                              .centred = kind == NormKind::layer,
                              .gain = gain.value().data(),
                              .bias = bias ? bias.value().data() : nullptr,
                              .means = tape.scratch(terms.rows).data(),
                              .variances = tape.scratch(terms.rows).data(),
                              .epsilon = epsilon};
  kernels::fastest<T>().norm(norm, y.value().data());
  if (input_squares != nullptr) *input_squares = input_squares_of(norm);

  // For a row s of the sum, with z = (s − mean) / σ and g = dy ∘ gain:
  //   dgain += Σ dy ∘ z,   dbias += Σ dy,   ds = (g − mean(g) − z·mean(g ∘ z)) / σ
  // RMSNorm leaves out `mean` and mean(g). ds goes on to the skip and the branch as dy does in residual().
  tape.record(y, [=](const View<const T>& dy) {
    // These two are zeroed first, so that if one is also x, its slot below is added to and not written over.
    const View<T> dgain = gain.grad();
    const View<T> dbias = bias ? bias.grad() : View<T>();
    const GradientSlot<T> dbranch = branch.grad_slot();
    const GradientSlot<T> dskip = skip ? skip.grad_slot() : GradientSlot<T>{};
    T* scratch =
        static_cast<T*>(kernels::thread_scratch(kernels::norm_scratch(dy.cols()) * Index{sizeof(T)}));
    const auto add_rows = [&](Index first, Index rows) {
      const Index at = first * dy.cols();
      kernels::fastest<T>().norm_backward(rows_of(norm, first, rows),
                                          {.dy = dy.data() + at,
                                           .gain = dgain.data(),
                                           .bias = dbias.data(),
                                           .branch = dbranch.data + at,
                                           .accumulate_branch = dbranch.accumulate,
                                           .skip = skip ? dskip.data + at : nullptr,
                                           .accumulate_skip = dskip.accumulate,
                                           .scratch = scratch});
    };
    kernels::sum_in_blocks<T>(dy.rows(), {kernels::matrix(dgain), kernels::matrix(dbias)}, add_rows);
  });
  return y;
}

template Var<float> residual(const ResidualSum<float>&);
template Var<double> residual(const ResidualSum<double>&);
template Var<float> residual_norm(const ResidualSum<float>&, NormKind, Var<float>, Var<float>, double*,
                                  double);
template Var<double> residual_norm(const ResidualSum<double>&, NormKind, Var<double>, Var<double>, double*,
                                   double);

}  // namespace deepnet
