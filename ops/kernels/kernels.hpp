#pragma once

// The loops under the ops. They work on raw memory and know nothing of the tape. Each is compiled for several
// instruction sets (the *-inl.hpp files), and reference.cpp holds a slow, obvious twin that tests it.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "engine/division.hpp"
#include "engine/products.hpp"
#include "ops/kernels/attention.hpp"
#include "ops/kernels/matrix.hpp"

namespace deepnet::kernels {

using Precision = ProductPrecision;

/// A hint at memory that will be needed soon: `bytes` from `address`, downwards if they are negative.
struct Upcoming {
  std::uintptr_t address = 0;
  Index bytes = 0;

  Upcoming() = default;
  Upcoming(const void* from, Index skipped, Index bytes)
      : address(reinterpret_cast<std::uintptr_t>(from) + skipped), bytes(bytes) {}
  Upcoming half(int number) const {
    Upcoming part = *this;
    part.bytes /= 2;
    part.address += number * part.bytes;
    return part;
  }
};

/// c = a b, plus what c held if `accumulate`, else plus `bias` on each row; then max(c, 0) if `relu`.
template <Real T>
struct Product {
  Matrix<T> c;  ///< contiguous rows
  Matrix<const T> a;
  Matrix<const T> b;
  bool accumulate = false;
  const T* bias = nullptr;
  bool relu = false;
  /// Fetched into cache a little at a time while the product computes, which hides the wait for memory.
  std::array<Upcoming, 2> upcoming{};
  const void* packed_b = nullptr;  ///< b, if the Multiplier that is called has already packed it
};

/// A way to compute products. It first packs b into an order of its own, which is worth doing only once for a
/// b that many small products share.
template <Real T>
struct Multiplier {
  void (*product)(const Product<T>&);
  /// Also where column `cols` starts in a wider packed b, if that is a multiple of kPackedColumns.
  Index (*packed_bytes)(Index rows, Index cols);
  void (*pack)(Matrix<const T> b, void* to);
  Index prefetch_step = 768;  ///< the multiply-adds in which it fetches a cache line of each Upcoming
};
inline constexpr Index kPackedColumns = 64;

/// A dropout mask that is computed, never stored: element (r, c) is a hash of key, row_keys[r] and c.
struct Mask {
  float rate = 0;
  std::uint32_t key = 0;
  const std::uint32_t* row_keys = nullptr;  ///< null: the row's number
  Index first_row = 0;                      ///< of the whole tensor, when a kernel is given a part of it

  static constexpr std::uint32_t kColumnStep = 0x9e3779b9;
  static constexpr std::uint32_t kMix1 = 0x7feb352d;  // Wellons's lowbias32
  static constexpr std::uint32_t kMix2 = 0x846ca68b;
  static constexpr std::uint32_t hash(std::uint32_t x) {
    x = (x ^ (x >> 16)) * kMix1;
    x = (x ^ (x >> 15)) * kMix2;
    return x ^ (x >> 16);
  }
  std::uint32_t row_seed(Index row) const {
    row += first_row;
    return hash(key ^ (row_keys != nullptr ? row_keys[row] : static_cast<std::uint32_t>(row)));
  }
  /// An element is dropped when the top 24 bits of its hash are below this.
  float threshold() const { return rate * 0x1p24F; }
};

/// skip_scale·skip + branch_scale·dropout(branch), over [rows, cols]. The skip may be null.
template <Real T>
struct Sum {
  Index rows = 0;
  Index cols = 0;
  const T* branch = nullptr;
  T branch_scale = 1;
  const T* skip = nullptr;
  T skip_scale = 1;
  Mask mask{};
};

/// Rows that the norm kernels take at once.
inline constexpr Index kNormRows = 16;
inline Index norm_scratch(Index cols) { return 2 * (kNormRows * cols + round_up(cols, kMostLanes)); }

/// LayerNorm of a Sum, or RMSNorm if not `centred`. The sum is never stored: backward forms it again.
template <Real T>
struct Norm {
  Sum<T> input;
  bool centred = true;
  const T* gain = nullptr;
  const T* bias = nullptr;  ///< may be null
  T* means = nullptr;       ///< [rows], written by forward
  T* variances = nullptr;   ///< [rows], written by forward
  double epsilon = 1e-5;
};

template <Real T>
struct NormGradients {
  const T* dy = nullptr;
  T* gain = nullptr;  ///< added to
  T* bias = nullptr;  ///< added to; may be null
  T* branch = nullptr;
  bool accumulate_branch = false;
  T* skip = nullptr;  ///< null if the sum has no skip
  bool accumulate_skip = false;
  T* scratch = nullptr;  ///< norm_scratch() numbers
};

/// Rotary positions on the first `heads` heads of each row of x. The other columns are copied.
template <Real T>
struct Turn {
  Matrix<const T> x;
  Matrix<const T> angles;  ///< [rows, the features of a head that turn]: the cosines, then the sines
  Index heads = 0;
  T direction = 1;  ///< −1 turns back
  Index still = 0;  ///< the features at the end of each head that do not turn
};

/// For each token, output stream i is Σⱼ w(i, j) times input stream j.
template <Real T>
struct Mixing {
  Index tokens = 0, outputs = 0, inputs = 0, dim = 0;
  const T* w = nullptr;  ///< [tokens, outputs, inputs]
  const T* x = nullptr;  ///< [tokens, inputs, dim]

  Matrix<const T> weights(Index token) const { return matrix(w + token * outputs * inputs, outputs, inputs); }
};

/// For each token, exp(logits) with its columns and then its rows scaled to sum to 1, `rounds` times.
template <Real T>
struct Sinkhorn {
  Index tokens = 0, n = 0, rounds = 0;
  const T* logits = nullptr;  ///< [tokens, n, n]
  T* scratch = nullptr;       ///< sinkhorn_scratch() numbers
};
inline Index sinkhorn_scratch(Index n, Index rounds) { return (2 * rounds + 1) * n * n * kMostLanes; }

/// For each token, Σᵢ softmaxᵢ(query · vᵢ / rms(vᵢ)) vᵢ over the sources v, each of which is [tokens, dim].
template <Real T>
struct DepthMix {
  Index tokens = 0, dim = 0;
  const T* query = nullptr;
  std::span<const T* const> sources{};
  T epsilon = 0;
  T* notes = nullptr;  ///< notes_size() numbers, written by forward

  /// Each is [sources, stride()].
  enum Note { kWeight, kScore, kInverseRms, kNotes };
  Index stride() const { return round_up(tokens, kMostLanes); }
  Index notes_size() const { return kNotes * length(sources) * stride(); }
  T& note(Note kind, Index source, Index token) const {
    return notes[(kind * length(sources) + source) * stride() + token];
  }
};

template <Real T>
struct DepthMixGradients {
  const T* dy = nullptr;
  T* query = nullptr;             ///< added to
  std::span<T* const> sources{};  ///< added to
  T* scratch = nullptr;           ///< a number for each source
};

/// What a softmax needs to know of a run of logits x.
struct LogitSums {
  double top = 0;           ///< max x
  double logits = 0;        ///< Σ x
  double exponentials = 0;  ///< Σ exp(x − top)
};

/// One optimizer step on a run of weights: w ← decay·w − rate·direction, with g scaled by `clip` first.
/// The direction is g for SGD, where m and v are null, and m / (sqrt(v)·v_correction + epsilon) for Adam.
template <Real T>
struct Update {
  Index count = 0;
  T* w = nullptr;
  const T* g = nullptr;
  T* m = nullptr;
  T* v = nullptr;
  T rate = 0, decay = 1, clip = 1, beta1 = 0, beta2 = 0, v_correction = 1, epsilon = 0;
};

/// Sums of squares of the weights after a step, and of the change that it made.
struct UpdateSquares {
  double weight = 0;
  double change = 0;
};

template <Real T>
struct Table {
  Multiplier<T> multiplier;  ///< the twin's does not pack
  void (*attend)(const Attention<T>&);
  void (*attend_backward)(const Attention<T>&, Matrix<const T> dout, const HeadGradients<T>&);
  void (*attend_cached)(const CachedQuery<T>&, T* out);

  /// `out` may be the sum's skip or branch.
  void (*sum)(const Sum<T>&, T* out);
  void (*norm)(const Norm<T>&, T* out);
  void (*norm_backward)(const Norm<T>&, const NormGradients<T>&);
  /// out[c] += Σ_r x[r, c]·y[r, c], or Σ_r x[r, c] if y is null.
  void (*add_column_sums)(const Matrix<const T>& x, const T* y, T* out);
  /// out[r, c] = x[r, c]·factors[c], plus what it held if `accumulate`.
  void (*scale_columns)(Matrix<const T> x, const T* factors, T* out, bool accumulate);
  /// out = dy where y > 0, else 0.
  void (*relu_backward)(Index count, const T* y, const T* dy, T* out);
  void (*gelu)(Index count, const T* x, T* out);
  void (*gelu_backward)(Index count, const T* x, const T* dy, T* out);
  void (*gelu_tanh)(Index count, const T* x, T* out);
  void (*gelu_tanh_backward)(Index count, const T* x, const T* dy, T* out);
  /// A row of x holds the gates and then the values. A row of the result, and of dy, is half as long.
  void (*swiglu)(Matrix<const T> x, T* out);
  void (*swiglu_backward)(Matrix<const T> x, const T* dy, T* out);
  void (*rotate)(const Turn<T>&, T* out);

  void (*mix)(const Mixing<T>&, T* out);
  void (*mix_backward)(const Mixing<T>&, const T* dy, T* dx, bool accumulate);
  void (*mix_weight_gradient)(const Mixing<T>&, const T* dy, T* dw);
  void (*sinkhorn)(const Sinkhorn<T>&, T* out);
  void (*sinkhorn_backward)(const Sinkhorn<T>&, const T* dy, T* out);
  void (*mix_depth)(const DepthMix<T>&, T* out);
  void (*mix_depth_backward)(const DepthMix<T>&, Range tokens, const DepthMixGradients<T>&);

  T (*log_sum_exp)(Index count, const T* x);
  /// x ← exp(x − max x)
  LogitSums (*exponentiate_logits)(Index count, T* x);
  /// x ← factor·x + shift
  void (*scale_and_shift)(Index count, T* x, T factor, T shift);

  /// Summed in double, so that neither 1e20 nor 1e-30 is lost when squared.
  double (*dot)(Index count, const T* x, const T* y);
  /// Σ x², of all or of each row. They square in T, so see holds_squares().
  double (*squares)(Index count, const T* x);
  void (*row_squares)(Matrix<const T> x, T* out);
  /// ‖Σ_r factors[r]·x[r]‖²
  double (*squared_sum_of_rows)(const Matrix<const T>& x, const T* factors);
  UpdateSquares (*update)(const Update<T>&, bool measure);
};

/// The kernels for the widest instruction set that this CPU has.
template <Real T>
const Table<T>& fastest();
template <>
const Table<float>& fastest();
template <>
const Table<double>& fastest();

/// The widest kernels whose vectors divide `width` numbers, or else fastest().
template <Real T>
const Table<T>& fastest_at(Index width);

/// The slow twins.
template <Real T>
const Table<T>& reference();

/// One instruction set's kernels.
struct Target {
  const char* name;
  int vector_bits;
  Table<float> floats;
  Table<double> doubles;
  Multiplier<float> rounding;  ///< the floats' multiplier, with its inputs rounded to bfloat16
  Multiplier<float> integers;
  Multiplier<float> vnni_integers;  ///< which a CPU with this instruction set may still lack
  /// Does nothing but independent fused multiply-adds, and returns how many floating-point operations.
  double (*spin_multiply_adds)(Index rounds);
};

/// Every compiled instruction set that this CPU has, widest first.
const std::vector<Target>& targets();

/// out = scale·x, plus what it held if `accumulate`.
template <Real T>
void add_scaled(Index count, const T* x, T scale, T* out, bool accumulate) {
  fastest<T>().sum({1, count, x, scale, accumulate ? out : nullptr}, out);
}

/// Holds the square of any double. In double itself, a gradient of 1e-170 would have a norm of 0.
using Squares = long double;
/// Holds the square of any T. A long double is several times as slow.
template <Real T>
using SquaresOf = std::conditional_t<std::is_same_v<T, float>, double, Squares>;

/// Σ x·y, whatever the sizes of x and y.
template <Real T>
SquaresOf<T> wide_dot(Index count, const T* x, const T* y) {
  const double sum = fastest<T>().dot(count, x, y);
  if (std::is_same_v<T, float> || (std::abs(sum) > 1e-250 && std::isfinite(sum))) return sum;
  SquaresOf<T> wide = 0;
  for (Index i = 0; i < count; ++i) wide += SquaresOf<T>{x[i]} * y[i];
  return wide;
}

template <Real T>
Squares sum_of_squares(View<const T> x) {
  return wide_dot(x.size(), x.data(), x.data());
}

/// Whether a sum of squares in T has lost none of them to overflow or underflow.
template <Real T>
bool holds_squares(double sum) {
  return sum >= std::numeric_limits<T>::min() * 1e16 && std::isfinite(sum);
}

/// sum_of_squares() to T's precision, which is all that a log keeps, in a quarter of the time.
template <Real T>
SquaresOf<T> quick_squares(Index count, const T* x) {
  const double sum = fastest<T>().squares(count, x);
  return holds_squares<T>(sum) ? sum : wide_dot(count, x, x);
}

/// The norm whose square this is.
template <std::floating_point Wide>
double root(Wide squares) {
  return static_cast<double>(std::sqrt(squares));
}

}  // namespace deepnet::kernels
