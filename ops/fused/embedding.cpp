#include <cmath>

#include "ops/kernels/long_sum.hpp"
#include "ops/positions.hpp"

namespace deepnet {
namespace {

/// Row p − first holds position p: feature 2i is sin(p / 10000^(2i/d)), and feature 2i + 1 its cosine.
template <Real T>
void fill_sinusoids(View<T> rows, Index first) {
  const Index d = rows.cols();
  for (Index feature = 0; feature < d; feature += 2) {
    const double frequency = std::pow(10000.0, -static_cast<double>(feature) / static_cast<double>(d));
    for (Index r = 0; r < rows.rows(); ++r) {
      const double angle = static_cast<double>(first + r) * frequency;
      rows[r * d + feature] = static_cast<T>(std::sin(angle));
      if (feature + 1 < d) rows[r * d + feature + 1] = static_cast<T>(std::cos(angle));
    }
  }
}

/// Row t is factor·table[ids[t]].
template <Real T>
Var<T> scaled_rows(const char* op, Var<T> table, std::span<const Token> ids, T factor,
                   std::optional<Index> padding = {}) {
  require(table.shape().rank() == 2, "{}: the table is {}, not a matrix", op, table.shape());
  const Index d = table.cols();
  Tape<T>& tape = table.tape();
  const Var<T> y = tape.make(op, {length(ids), d}, {table});
  const View<T> rows = table.value();
  for (Index t = 0; t < length(ids); ++t) {
    require(ids[t] >= 0 && ids[t] < rows.rows(), "{}: token {} is outside the vocabulary of {}", op, ids[t],
            rows.rows());
    kernels::add_scaled(d, rows.row(ids[t]), factor, y.value().row(t), false);
  }

  // dtable[id] += factor·dy, for each id
  tape.record(y, [=, kept = tape.keep(ids)](View<const T> dy) {
    const View<T> dtable = table.grad();
    kernels::sum_in_blocks<T>(length(kept), {kernels::matrix(dtable)}, [&](Index first, Index count) {
      for (Index t = first; t < first + count; ++t) {
        if (kept[t] != padding) kernels::add_scaled(d, dy.row(t), factor, dtable.row(kept[t]), true);
      }
    });
  });
  return y;
}

}  // namespace

template <Real T>
Var<T> lookup(Var<T> table, std::span<const Token> ids, double factor, std::optional<Index> padding) {
  return scaled_rows("lookup", table, ids, static_cast<T>(factor), padding);
}

template <Real T>
Var<T> embedding(Var<T> table, std::span<const Token> tokens, std::span<const std::int32_t> positions) {
  require(tokens.size() == positions.size(), "embedding: {} tokens but {} positions", tokens.size(),
          positions.size());
  const Index d = table.cols();
  const Var<T> y = scaled_rows("embedding", table, tokens, static_cast<T>(std::sqrt(static_cast<double>(d))));
  if (tokens.empty()) return y;

  // The sinusoids are constants, so adding them leaves the gradient as it is.
  const Scope<T> temporary(y.tape());
  const auto [first, last] = std::ranges::minmax(positions);
  const View<T> sinusoids = y.tape().make("embedding", {Index{last} - first + 1, d}).value();
  fill_sinusoids(sinusoids, first);
  for (Index t = 0; t < length(tokens); ++t)
    kernels::add_scaled<T>(d, sinusoids.row(positions[t] - first), 1, y.value().row(t), true);
  return y;
}

template Var<float> lookup(Var<float>, std::span<const Token>, double, std::optional<Index>);
template Var<double> lookup(Var<double>, std::span<const Token>, double, std::optional<Index>);
template Var<float> embedding(Var<float>, std::span<const Token>, std::span<const std::int32_t>);
template Var<double> embedding(Var<double>, std::span<const Token>, std::span<const std::int32_t>);

}  // namespace deepnet
