#include "ops/fused.hpp"
#include "ops/kernels/multiply.hpp"

namespace deepnet {
namespace {

/// Scores each row of logits, and replaces it by the gradient of weight·loss.
template <Real T>
LossTotals score_rows(kernels::Matrix<T> logits, std::span<const Token> labels, double smoothing,
                      double weight) {
  LossTotals totals;
  for (Index r = 0; r < logits.rows; ++r) {
    if (labels[r] == kUnscored) {
      std::fill_n(&logits(r, 0), logits.cols, T{0});
      continue;
    }
    require(labels[r] >= 0 && labels[r] < logits.cols,
            "projection_loss: label {} is outside the vocabulary of {}", labels[r], logits.cols);
    const kernels::RowLoss row = kernels::fastest<T>().cross_entropy(
        logits.cols, &logits(r, 0), labels[r], static_cast<T>(smoothing), static_cast<T>(weight));
    totals += {(1 - smoothing) * row.label + smoothing * row.uniform, row.label, row.correct ? 1 : 0, 1};
  }
  return totals;
}

}  // namespace

template <Real T>
Var<T> projection_loss(Var<T> x, Var<T> w, std::span<const Token> labels, double smoothing, double weight,
                       LossTotals* totals) {
  using kernels::matrix;
  require(w.shape().rank() == 2 && x.cols() == w.cols(), "projection_loss: x is {} but w is {}", x.shape(),
          w.shape());
  require(length(labels) == x.rows() && !labels.empty(), "projection_loss: {} labels for {} rows",
          labels.size(), x.rows());
  require(smoothing >= 0 && smoothing <= 1, "projection_loss: the smoothing {} is not in [0, 1]", smoothing);
  Tape<T>& tape = x.tape();
  const Var<T> y = tape.make("projection_loss", {}, {x, w});

  // The result is a scalar, so its gradients are known now, up to the factor dy. Taking them while each block
  // of logits is in cache saves both storing the logits and computing them twice.
  const bool with_gradients = tape.recording();
  const auto dx = matrix(tape.scratch(with_gradients ? x.size() : 0).data(), x.rows(), x.cols());
  const auto dw = matrix(tape.scratch(with_gradients ? w.size() : 0).data(), w.rows(), w.cols());
  constexpr Index kMostRows = 288;
  const Index blocks = (x.rows() + kMostRows - 1) / kMostRows;
  LossTotals sums;
  for (Index block = 0; block < blocks; ++block) {
    const Scope<T> temporary(tape);
    const Index first = x.rows() * block / blocks;
    const Index rows = x.rows() * (block + 1) / blocks - first;
    const auto inputs = matrix(x.value()).block(first, 0, rows, x.cols());
    const auto logits = matrix(tape.scratch(rows * w.rows()).data(), rows, w.rows());
    kernels::multiply<T>({logits, inputs, matrix(w.value()).transposed()});
    sums += score_rows(logits, labels.subspan(first, rows), smoothing, weight);
    if (!with_gradients) continue;
    kernels::multiply<T>({dx.block(first, 0, rows, x.cols()), logits, matrix(w.value())});
    kernels::multiply<T>({dw, logits.transposed(), inputs, block > 0});
  }
  y.value()[0] = static_cast<T>(weight * sums.loss);
  if (totals != nullptr) *totals += sums;

  tape.record(y, [=](View<const T> dy) {
    for (const auto& [input, gradient] : {std::pair(x, dx.data), std::pair(w, dw.data)}) {
      const GradientSlot<T> slot = input.grad_slot();
      kernels::add_scaled<T>(input.size(), gradient, dy[0], slot.data, slot.accumulate);
    }
  });
  return y;
}

template Var<float> projection_loss(Var<float>, Var<float>, std::span<const Token>, double, double,
                                    LossTotals*);
template Var<double> projection_loss(Var<double>, Var<double>, std::span<const Token>, double, double,
                                     LossTotals*);

}  // namespace deepnet
