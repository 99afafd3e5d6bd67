#include <cmath>

#include "engine/division.hpp"
#include "ops/fused.hpp"
#include "ops/gradient_terms.hpp"
#include "ops/kernels/long_sum.hpp"

namespace deepnet {
namespace {

using kernels::Matrix;

/// The logits x Wᵀ of some tokens. They are too many for the cache, so they lie in tiles of the vocabulary,
/// each of which is visited twice: to be computed and exponentiated, and to become a gradient and be used.
template <Real T>
class Logits {
 public:
  static Index most_rows(Index dim) { return dim <= 128 ? 144 : 288; }

  Logits(Tape<T>& tape, Matrix<const T> x, Matrix<const T> w, const T* bias)
      : method_(method_of(tape)),
        x_(x),
        w_(w),
        bias_(bias),
        width_(std::min(w.rows, std::max<Index>(256, 2 * w.cols))),
        tiles_(divided_up(w.rows, width_)),
        tile_size_(x.rows * (width_ + kPadding)),
        values_(tape.scratch(tiles_ * tile_size_).data()),
        parts_(reinterpret_cast<Part*>(tape.scratch(x.rows * tiles_ * sizeof(Part) / sizeof(T)).data())) {}

  LossTotals score(std::span<const Token> labels, double smoothing) {
    for (Index t = 0; t < tiles_; ++t) {
      const Matrix<T> logits = tile(t);
      kernels::multiply<T>({.c = logits,
                            .a = x_,
                            .b = words(w_, t).transposed(),
                            .bias = bias_ != nullptr ? bias_ + t * width_ : nullptr,
                            .upcoming = after(t)},
                           method_);
      for (Index r = 0; r < x_.rows; ++r) {
        if (const T* chosen = find(logits, t, r, labels[r])) row(r)[t].chosen = *chosen;
        row(r)[t].sums = kernels::fastest<T>().exponentiate_logits(logits.cols, &logits(r, 0));
      }
    }
    LossTotals totals;
    for (Index r = 0; r < x_.rows; ++r) {
      if (labels[r] != kUnscored) totals += join_tiles(r, labels[r], smoothing);
    }
    return totals;
  }

  /// After score(): dlogits = weight·(softmax − smoothed label), dx = dlogits W, dW = dlogitsᵀ x, and with a
  /// bias db += Σ dlogits.
  void differentiate(std::span<const Token> labels, double smoothing, double weight, Matrix<T> dx,
                     Matrix<T> dw, bool accumulate_dw, T* db) {
    const auto spread = static_cast<T>(-weight * smoothing / static_cast<double>(w_.rows));
    for (Index t = 0; t < tiles_; ++t) {
      const Matrix<T> dlogits = tile(t);
      for (Index r = 0; r < x_.rows; ++r) {
        const bool scored = labels[r] != kUnscored;
        kernels::fastest<T>().scale_and_shift(dlogits.cols, &dlogits(r, 0),
                                              scored ? static_cast<T>(weight * row(r)[t].to_softmax) : 0,
                                              scored ? spread : 0);
        if (T* chosen = find(dlogits, t, r, labels[r])) *chosen -= static_cast<T>(weight * (1 - smoothing));
      }
      if (bias_ != nullptr) kernels::add_column_sums<T>(dlogits, nullptr, db + t * width_);
      const Matrix<T> dwords = words(dw, t);
      kernels::multiply<T>({.c = dx,
                            .a = dlogits,
                            .b = words(w_, t),
                            .accumulate = t > 0,
                            .upcoming = {{{dwords.data, 0, dwords.rows * dwords.cols * kBytes}}}},
                           method_);
      kernels::multiply<T>({.c = dwords,
                            .a = dlogits.transposed(),
                            .b = x_,
                            .accumulate = accumulate_dw,
                            .upcoming = after(t)},
                           method_);
    }
  }

 private:
  static constexpr Index kPadding = 16;  // keeps a tile's rows out of each other's cache sets
  static constexpr Index kBytes = sizeof(T);

  /// What is known of one token in one tile.
  struct Part {
    kernels::LogitSums sums;
    double chosen;      // the label's logit, if it is in this tile
    double to_softmax;  // the factor from the tile's exponentials to probabilities
  };

  std::span<Part> row(Index r) const { return {parts_ + r * tiles_, static_cast<std::size_t>(tiles_)}; }
  template <typename U>
  Matrix<U> words(Matrix<U> table, Index t) const {
    return table.block(t * width_, 0, std::min(width_, table.rows - t * width_), table.cols);
  }
  Matrix<T> tile(Index t) const {
    return {values_ + t * tile_size_, x_.rows, words(w_, t).rows, width_ + kPadding};
  }
  T* find(Matrix<T> tile, Index t, Index r, Token label) const {
    return label != kUnscored && label / width_ == t ? &tile(r, label % width_) : nullptr;
  }
  /// The next tile, and its rows of W.
  std::array<kernels::Upcoming, 2> after(Index t) const {
    if (t + 1 == tiles_) return {};
    return {
        {{tile(t + 1).data, 0, tile_size_ * kBytes}, {words(w_, t + 1).data, 0, width_ * w_.cols * kBytes}}};
  }

  /// Whether row r has only one logit equal to `top`. A tile's largest logits have become exp(0) = 1.
  bool has_one_top(Index r, double top) const {
    Index count = 0;
    for (Index t = 0; t < tiles_; ++t) {
      if (row(r)[t].sums.top != top) continue;
      const Matrix<T> exponentials = tile(t);
      count += std::count(&exponentials(r, 0), &exponentials(r, 0) + exponentials.cols, T{1});
    }
    return count == 1;
  }

  LossTotals join_tiles(Index r, Token label, double smoothing) const {
    const std::span<Part> parts = row(r);
    double top = parts[0].sums.top;
    for (const Part& part : parts) top = std::max(top, part.sums.top);
    double logits = 0;
    double total = 0;
    for (Part& part : parts) {
      part.to_softmax = std::exp(part.sums.top - top);
      total += part.to_softmax * part.sums.exponentials;
      logits += part.sums.logits;
    }
    for (Part& part : parts) part.to_softmax /= total;
    const double chosen = parts[label / width_].chosen;
    const double nll = top - chosen + std::log(total);
    const double uniform = top - logits / static_cast<double>(w_.rows) + std::log(total);  // −mean log p
    return {(1 - smoothing) * nll + smoothing * uniform, nll, chosen == top && has_one_top(r, top) ? 1 : 0,
            1};
  }

  kernels::Method method_;
  Matrix<const T> x_, w_;
  const T* bias_;
  Index width_, tiles_, tile_size_;
  T* values_;
  Part* parts_;
};

}  // namespace

template <Real T>
Var<T> projection_loss(Var<T> x, Var<T> w, std::span<const Token> labels, double smoothing, double weight,
                       LossTotals* totals, Var<T> b) {
  using kernels::matrix;
  require(w.shape().rank() == 2 && x.cols() == w.cols(), "projection_loss: x is {} but w is {}", x.shape(),
          w.shape());
  if (b) require(b.shape() == Shape{w.rows()}, "projection_loss: w is {} but b is {}", w.shape(), b.shape());
  require(length(labels) == x.rows() && !labels.empty(), "projection_loss: {} labels for {} rows",
          labels.size(), x.rows());
  require(smoothing >= 0 && smoothing <= 1, "projection_loss: the smoothing {} is not in [0, 1]", smoothing);
  require(w.rows() > 0, "projection_loss: the vocabulary is empty");
  for (const Token label : labels) {
    require(label == kUnscored || (label >= 0 && label < w.rows()),
            "projection_loss: label {} is outside the vocabulary of {}", label, w.rows());
  }
  Tape<T>& tape = x.tape();
  const Var<T> y = tape.make("projection_loss", {}, {x, w, b});

  // The result is a scalar, so its gradients are known now, up to the factor dy. Taking them a block
  // of tokens at a time saves both storing all the logits and computing them twice.
  const bool with_gradients = tape.recording();
  const auto dx = matrix(tape.scratch(with_gradients ? x.size() : 0).data(), x.rows(), x.cols());
  const auto dw = matrix(tape.scratch(with_gradients ? w.size() : 0).data(), w.rows(), w.cols());
  const std::span<T> db = tape.scratch(with_gradients && b ? w.rows() : 0);
  std::ranges::fill(db, T{0});
  LossTotals sums;
  const auto add_tokens = [&](Index start, Index tokens) {
    const Index blocks = 1 + (tokens - 1) / Logits<T>::most_rows(x.cols());
    for (Index block = 0; block < blocks; ++block) {
      const Scope<T> temporary(tape);
      const Index first = start + tokens * block / blocks;
      const Index rows = start + tokens * (block + 1) / blocks - first;
      Logits<T> logits(tape, matrix(x.value()).block(first, 0, rows, x.cols()), matrix(w.value()),
                       b ? b.value().data() : nullptr);
      sums += logits.score(labels.subspan(first, rows), smoothing);
      if (!with_gradients) continue;
      logits.differentiate(labels.subspan(first, rows), smoothing, weight, dx.block(first, 0, rows, x.cols()),
                           dw, first > 0, db.data());
    }
  };
  kernels::sum_in_blocks<T>(x.rows(), {with_gradients ? dw : Matrix<T>{}}, add_tokens);
  y.value()[0] = static_cast<T>(weight * sums.loss);
  if (totals != nullptr) *totals += sums;

  tape.record(y, [=](View<const T> dy) {
    add_scaled<T>(x.grad_slot(), dy[0], {dx.data, x.shape()});
    add_scaled<T>(w.grad_slot(), dy[0], {dw.data, w.shape()});
    if (b) add_scaled<T>(b.grad_slot(), dy[0], {db.data(), b.shape()});
  });
  return y;
}

template Var<float> projection_loss(Var<float>, Var<float>, std::span<const Token>, double, double,
                                    LossTotals*, Var<float>);
template Var<double> projection_loss(Var<double>, Var<double>, std::span<const Token>, double, double,
                                     LossTotals*, Var<double>);

}  // namespace deepnet
