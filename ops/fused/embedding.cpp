#include <cmath>

#include "ops/fused.hpp"
#include "ops/kernels/long_sum.hpp"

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

}  // namespace

template <Real T>
Var<T> embedding(Var<T> table, std::span<const Token> tokens, std::span<const std::int32_t> positions) {
  require(table.shape().rank() == 2, "embedding: the table is {}, not a matrix", table.shape());
  require(tokens.size() == positions.size(), "embedding: {} tokens but {} positions", tokens.size(),
          positions.size());
  const Index d = table.cols();
  const auto root_d = static_cast<T>(std::sqrt(static_cast<double>(d)));
  Tape<T>& tape = table.tape();
  const Var<T> y = tape.make("embedding", {length(tokens), d}, {table});
  if (!tokens.empty()) {
    const Scope<T> temporary(tape);
    const auto [first, last] = std::ranges::minmax(positions);
    const View<T> sinusoids = tape.make("embedding", {Index{last} - first + 1, d}).value();
    fill_sinusoids(sinusoids, first);
    const View<T> rows = table.value();
    for (Index t = 0; t < length(tokens); ++t) {
      require(tokens[t] >= 0 && tokens[t] < rows.rows(),
              "embedding: token {} is outside the vocabulary of {}", tokens[t], rows.rows());
      kernels::fastest<T>().sum({1, d, rows.row(tokens[t]), root_d, sinusoids.row(positions[t] - first)},
                                y.value().row(t));
    }
  }

  // dtable[token] += √d·dy, for each token
  tape.record(y, [=, ids = tape.keep(tokens)](View<const T> dy) {
    const View<T> dtable = table.grad();
    kernels::sum_in_blocks<T>(length(ids), {kernels::matrix(dtable)}, [&](Index first, Index count) {
      for (Index t = first; t < first + count; ++t)
        kernels::add_scaled(d, dy.row(t), root_d, dtable.row(ids[t]), true);
    });
  });
  return y;
}

template Var<float> embedding(Var<float>, std::span<const Token>, std::span<const std::int32_t>);
template Var<double> embedding(Var<double>, std::span<const Token>, std::span<const std::int32_t>);

}  // namespace deepnet
