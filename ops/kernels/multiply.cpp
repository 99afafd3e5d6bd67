#include "ops/kernels/multiply.hpp"

#include "engine/threads.hpp"
#include "ops/kernels/bfloat16.hpp"
#include "ops/kernels/int16.hpp"
#include "ops/kernels/long_sum.hpp"
#include "ops/kernels/workspace.hpp"

namespace deepnet::kernels {
namespace {

template <Real T>
void apply_relu(const Matrix<T>& c) {
  for (Index r = 0; r < c.rows; ++r)
    fastest<T>().relu_backward(c.cols, &c(r, 0), &c(r, 0), &c(r, 0));  // c where c > 0
}

/// Runs `kernel` on the product. A weight's gradient sums over all tokens, perhaps too many for float.
template <Real T>
void multiply_block(void (*kernel)(const Product<T>&), const Product<T>& p) {
  if (p.a.cols <= kMostFloatTerms) return kernel(p);
  sum_in_blocks<T>(p.a.cols, {p.c}, [&](Index first, Index count) {
    kernel({p.c, p.a.block(0, first, p.a.rows, count), p.b.block(first, 0, count, p.b.cols),
            p.accumulate || first > 0, p.bias});
  });
  if (p.relu) apply_relu(p.c);
}

/// OpenBLAS has no bfloat16, so it is given rounded copies.
template <Real T>
void multiply_rounded_with_blas(const Product<T>& p) {
  const auto rounded = [](const Matrix<const T>& x, std::vector<T>& copy) {
    copy.reserve(x.rows * x.cols);
    for (Index r = 0; r < x.rows; ++r) {
      for (Index c = 0; c < x.cols; ++c) copy.push_back(nearest_bfloat16(static_cast<float>(x(r, c))));
    }
    return matrix<const T>(copy.data(), x.rows, x.cols);
  };
  std::vector<T> a;
  std::vector<T> b;
  multiply_with_blas<T>({p.c, rounded(p.a, a), rounded(p.b, b), p.accumulate, p.bias, p.relu});
}

const Bfloat16Unit* fast_bfloat16_unit() {
  const std::vector<Bfloat16Unit>& units = bfloat16_units();
  return !units.empty() && units.front().fast ? &units.front() : nullptr;
}

bool blas_gains(Index m, Index n, Index k) {
  const auto [least, most] = std::minmax({m, n, k});
  if (least < 128 || !blas_is_fast()) return false;
  if (targets().front().vector_bits >= 512) return least >= 1024;
  return (least >= 256 && most >= 512) || most >= 2048;
}

/// Rounding a number of a or b, or scaling one of c, takes as long as 30 integer multiply-adds save.
bool integers_gain(Index m, Index n, Index k, bool packed) {
  const Index saved = packed ? n * k : m * n * k;
  const Index numbers = packed ? k + n : m * k + k * n + m * n;  // a row's, so that its bits are its own
  return saved >= 30 * numbers && int16_units().front().fast;
}

/// The columns of c that one thread takes at a time.
Index block_columns(Index m, Index n, Index k) {
  // With few rows the time goes in reading b, which two cores do faster than one.
  constexpr Index kFewRows = 64;
  constexpr Index kLeastShared = 32 << 10;  // so many numbers of b repay a task
  constexpr Index kMost = 512;
  if (m > kFewRows || n * k <= kLeastShared) return kMost;
  return std::min(kMost, round_up(kLeastShared / (k + 1) + 1, kPackedColumns));
}

}  // namespace

template <Real T>
const Multiplier<T>& tiles(Precision precision) {
  if constexpr (std::is_same_v<T, float>) {
    if (precision == Precision::bf16) {
      const Bfloat16Unit* unit = fast_bfloat16_unit();
      return unit != nullptr ? unit->multiplier : targets().front().rounding;
    }
    if (precision == Precision::i16) return int16_units().front().multiplier;
  }
  return fastest<T>().multiplier;
}

template <Real T>
void multiply_with_blas(const Product<T>& p) {
  const bool from_bias = p.bias != nullptr && !p.accumulate;
  for (Index r = 0; from_bias && r < p.c.rows; ++r) std::copy_n(p.bias, p.c.cols, &p.c(r, 0));
  gemm(p.c, p.a, p.b, p.accumulate || from_bias);
  if (p.relu) apply_relu(p.c);
}

Method chosen(Method method, Index m, Index n, Index k, bool packed) {
  if (method.precision == Precision::i16 && method.products != Products::tiles) {
    const bool integers = method.products == Products::automatic && integers_gain(m, n, k, packed);
    if (integers) return {Products::tiles, Precision::i16};
    method.precision = Precision::f32;
  }
  if (method.products != Products::automatic) return method;
  const bool blas = method.precision == Precision::f32 && blas_gains(m, n, k);
  return {blas ? Products::blas : Products::tiles, method.precision};
}

template <Real T>
void multiply(const Product<T>& p, Method method) {
  const Index m = p.c.rows;
  const Index n = p.c.cols;
  const Index k = p.a.cols;
  require(p.a.rows == m && p.b.cols == n && p.b.rows == k,
          "cannot multiply [{}, {}] by [{}, {}] into [{}, {}]", p.a.rows, k, p.b.rows, p.b.cols, m, n);
  if (m == 0 || n == 0) return;
  method = chosen(method, m, n, k, p.packed_b != nullptr);
  const Multiplier<T>& own = tiles<T>(method.precision);
  const auto on_blas =
      method.precision == Precision::f32 ? multiply_with_blas<T> : multiply_rounded_with_blas<T>;
  const auto kernel = method.products == Products::blas ? on_blas : own.product;

  constexpr Index kBlockRows = 576;
  const Index block_cols = block_columns(m, n, k);
  if (m <= kBlockRows && n <= block_cols) return multiply_block(kernel, p);
  const Index across = divided_up(n, block_cols);
  parallel_for(across * divided_up(m, kBlockRows), [&](Index block) {
    const Index row = block / across * kBlockRows;
    const Index col = block % across * block_cols;
    const Index rows = std::min(kBlockRows, m - row);
    const Index cols = std::min(block_cols, n - col);
    const auto* packed = static_cast<const std::byte*>(p.packed_b);
    multiply_block<T>(kernel, {.c = p.c.block(row, col, rows, cols),
                               .a = p.a.block(row, 0, rows, k),
                               .b = p.b.block(0, col, k, cols),
                               .accumulate = p.accumulate,
                               .bias = p.bias != nullptr ? p.bias + col : nullptr,
                               .relu = p.relu,
                               .packed_b = packed != nullptr ? packed + own.packed_bytes(k, col) : nullptr});
  });
}

std::string fast_instructions(Method method) {
  if (method.products == Products::blas || method.precision == Precision::f32) return "";
  if (method.precision == Precision::i16) return int16_units().front().fast ? int16_units().front().name : "";
  const Bfloat16Unit* unit = fast_bfloat16_unit();
  return unit != nullptr ? unit->name : "";
}

template const Multiplier<float>& tiles(Precision);
template const Multiplier<double>& tiles(Precision);
template void multiply(const Product<float>&, Method);
template void multiply(const Product<double>&, Method);
template void multiply_with_blas(const Product<float>&);
template void multiply_with_blas(const Product<double>&);

}  // namespace deepnet::kernels
