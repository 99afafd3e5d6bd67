#pragma once

#include "ops/kernels/kernels.hpp"

namespace deepnet::kernels {

/// The most terms that are added up in float. Such a sum is off by 1e-4 at worst, and one of millions by 3%.
inline constexpr Index kMostFloatTerms = 2048;

/// Calls add(first, count), which adds some terms to `sums`, until all `terms` are in. A long sum goes a
/// block at a time, and is carried in double between the blocks.
template <Real T, typename Add>
void sum_in_blocks(Index terms, std::initializer_list<Matrix<T>> sums, Add add) {
  if (terms <= kMostFloatTerms || std::is_same_v<T, double>) return add(Index{0}, terms);
  const auto for_each_sum = [&](auto visit) {
    Index i = 0;
    for (const Matrix<T>& sum : sums) {
      for (Index r = 0; r < sum.rows; ++r) {
        for (Index c = 0; c < sum.cols; ++c) visit(sum(r, c), i++);
      }
    }
  };
  Index size = 0;
  for (const Matrix<T>& sum : sums) size += sum.rows * sum.cols;
  std::vector<double> totals(size);
  for (Index first = 0; first < terms; first += kMostFloatTerms) {
    add(first, std::min(kMostFloatTerms, terms - first));
    for_each_sum([&](T& sum, Index i) { totals[i] += std::exchange(sum, 0); });
  }
  for_each_sum([&](T& sum, Index i) { sum += static_cast<T>(totals[i]); });  // += since two may be one
}

/// out[c] += Σ_r x[r, c]·y[r, c], or Σ_r x[r, c] if y is null, over any number of rows.
template <Real T>
void add_column_sums(const Matrix<const T>& x, const T* y, T* out) {
  if (x.rows <= kMostFloatTerms) return fastest<T>().add_column_sums(x, y, out);
  sum_in_blocks<T>(x.rows, {matrix(out, 1, x.cols)}, [&](Index first, Index rows) {
    fastest<T>().add_column_sums(x.block(first, 0, rows, x.cols),
                                 y != nullptr ? y + first * x.row_stride : nullptr, out);
  });
}

}  // namespace deepnet::kernels
