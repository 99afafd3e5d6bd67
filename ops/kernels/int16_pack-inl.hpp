// Rounding an operand to the integers that int16.hpp describes. The instructions multiply pairs, so two terms
// in a row share a word of 32 bits, which is moved about as a float.

using Words = hn::Vec<Tag<std::int32_t>>;

HWY_INLINE Words as_words(Vector<float> x) { return hn::BitCast(Tag<std::int32_t>(), x); }
HWY_INLINE Vector<float> as_floats(Words x) { return hn::BitCast(Tag<float>(), x); }

/// Σ (factor·x)² down a vector of columns.
HWY_INLINE Vector<float> squares_down(const Matrix<const float>& x, Index col, Vector<float> factor) {
  constexpr int kChains = 4;  // independent sums hide the adder's latency
  Vector<float> sums[kChains] = {splat(0.0F), splat(0.0F), splat(0.0F), splat(0.0F)};
  const auto add = [&](Index row, Vector<float>& sum) DEEPNET_LAMBDA {
    const Vector<float> term = hn::Mul(Whole<float>().load(x.data + row * x.row_stride + col), factor);
    sum = hn::MulAdd(term, term, sum);
  };
  Index row = 0;
  for (; row + kChains <= x.rows; row += kChains) {
    DEEPNET_UNROLL for (int i = 0; i < kChains; ++i) add(row + i, sums[i]);
  }
  for (; row < x.rows; ++row) add(row, sums[0]);
  return hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
}

/// The scales of a vector of columns. One that holds NaN or infinity gets NaN.
HWY_INLINE Vector<float> scales_of(const Matrix<const float>& x, Index col) {
  Vector<float> shift = splat(1.0F);
  Vector<float> squares = squares_down(x, col, shift);
  // A float cannot hold the square of a vanishing gradient, nor of an exploding one.
  const auto tiny = hn::Lt(squares, splat(1e-24F));
  const auto huge = hn::Gt(squares, splat(1e30F));
  if (HWY_UNLIKELY(!hn::AllFalse(Tag<float>(), hn::Or(tiny, huge)))) {
    shift = hn::IfThenElse(tiny, splat(0x1p80F), hn::IfThenElse(huge, splat(0x1p-70F), shift));
    squares = squares_down(x, col, shift);
  }
  const Vector<float> exact = hn::Mul(hn::Div(splat(kIntegerLength), hn::Sqrt(squares)), shift);
  const Words leading_bits = hn::Set(Tag<std::int32_t>(), -(1 << (24 - kScaleBits)));
  const Vector<float> scale = hn::And(hn::Min(exact, splat(kLargestScale)), as_floats(leading_bits));
  return hn::MulAdd(squares, splat(0.0F), scale);  // 0·∞ is NaN
}

/// The rows that `terms` terms take: one for the inverse scales, and one for each pair.
constexpr Index integer_rows(Index terms) { return 1 + divided_up(terms, 2); }

/// Rounds each column of x, which is one run deep and whole vectors wide, into integer_rows() rows of
/// `kWidth`.
template <Index kWidth>
HWY_NOINLINE void round_columns(const Matrix<const float> x, float* to) {
  const Whole<float> io;
  // Adding 1.5·2²³ rounds, and leaves the integer in the low bits.
  const Vector<float> rounder = splat(0x1.8p23F);
  const Words low_half = hn::Set(Tag<std::int32_t>(), 0xffff);
  for (Index col = 0; col < x.cols; col += kLanes<float>) {
    const Vector<float> scale = scales_of(x, col);
    io.store(hn::Div(splat(1.0F), scale), to + col);
    const auto rounded = [&](Index row) DEEPNET_LAMBDA {
      return as_words(hn::MulAdd(io.load(x.data + row * x.row_stride + col), scale, rounder));
    };
    float* pair = to + kWidth + col;
    Index row = 0;
    for (; row + 2 <= x.rows; row += 2, pair += kWidth)
      io.store(as_floats(hn::Or(hn::And(rounded(row), low_half), hn::ShiftLeft<16>(rounded(row + 1)))), pair);
    if (row < x.rows) io.store(as_floats(hn::And(rounded(row), low_half)), pair);
  }
}

/// The floats that a panel of b takes, with its runs one after another.
constexpr Index integer_panel_size(Index terms) {
  return (divided_up(terms, kRunTerms) + divided_up(terms, 2)) * kPanelWidth<float>;
}

inline Index integer_bytes(Index rows, Index cols) {
  return divided_up(cols, kPanelWidth<float>) * integer_panel_size(rows) * Index{sizeof(float)};
}

inline void pack_integers(Matrix<const float> b, void* to) {
  constexpr Index kWidth = kPanelWidth<float>;
  auto* floats = static_cast<float*>(thread_workspace().strip);
  // Contiguous rows are read several panels at a time, so that the CPU sees the reads coming.
  const Index step = b.col_stride == 1 ? 128 : kWidth;
  for (Index first = 0; first < b.cols; first += step) {
    for (Index k = 0; k < b.rows; k += kRunTerms) {
      const auto part = b.block(k, first, std::min(kRunTerms, b.rows - k), std::min(step, b.cols - first));
      const Matrix<const float> copy = pack(part, floats);
      for (Index col = 0; col < copy.cols; col += kWidth) {
        float* panel = static_cast<float*>(to) + (first + col) / kWidth * integer_panel_size(b.rows);
        round_columns<kWidth>(copy.block(0, col, copy.rows, std::min(kWidth, copy.cols - col)),
                              panel + integer_panel_size(k));
      }
    }
  }
}
