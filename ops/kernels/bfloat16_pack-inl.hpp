// Both kinds of instruction multiply pairs: c[r, j] += a[r, k]·b[k, j] + a[r, k + 1]·b[k + 1, j]. So both
// operands are packed into squares of 16 × 16 pairs, padded with zeros:
//   a square of a holds 16 rows, each of 32 terms;
//   a square of b holds 16 pairs of terms, each for 16 columns, and so is a square of bᵀ transposed.
// The squares of the same 16 rows, or columns, follow each other along k.

constexpr Index kSide = 16;
constexpr Index kTerms = 2 * kSide;

struct alignas(64) Square {
  __m512i lines[kSide];
};

HWY_INLINE Index squares_deep(Index terms) { return divided_up(terms, kTerms); }

HWY_INLINE __mmask16 first_lanes(Index count) { return (1U << std::clamp<Index>(count, 0, kSide)) - 1; }

/// Rounds 32 floats to nearest, and keeps their order.
HWY_INLINE __m512i rounded(__m512 low, __m512 high) { return (__m512i)_mm512_cvtne2ps_pbh(high, low); }

/// The first 16 rows and 32 columns of x, whose rows are contiguous. Line r pairs the neighbours in row r.
template <bool kWhole>
HWY_INLINE void pair_along_rows(const Matrix<const float>& x, Square& square) {
  const __mmask16 low = kWhole ? 0xffff : first_lanes(x.cols);
  const __mmask16 high = kWhole ? 0xffff : first_lanes(x.cols - kSide);
  const float* row = x.data;
  DEEPNET_UNROLL for (Index r = 0; r < kSide; ++r, row += x.row_stride) {
    square.lines[r] = kWhole || r < x.rows
                          ? rounded(_mm512_maskz_loadu_ps(low, row), _mm512_maskz_loadu_ps(high, row + kSide))
                          : _mm512_setzero_si512();
  }
}

/// The first 32 rows and 16 columns of x, whose rows are contiguous. Line r pairs rows 2r and 2r + 1.
template <bool kWhole>
HWY_INLINE void pair_down_columns(const Matrix<const float>& x, Square& square) {
  const __m512i interleave = _mm512_set_epi16(31, 15, 30, 14, 29, 13, 28, 12, 27, 11, 26, 10, 25, 9, 24, 8,
                                              23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  const __mmask16 cols = kWhole ? 0xffff : first_lanes(x.cols);
  const float* row = x.data;
  DEEPNET_UNROLL for (Index r = 0; r < kSide; ++r, row += 2 * x.row_stride) {
    const __m512 even = _mm512_maskz_loadu_ps(kWhole || 2 * r < x.rows ? cols : 0, row);
    const __m512 odd = _mm512_maskz_loadu_ps(kWhole || 2 * r + 1 < x.rows ? cols : 0, row + x.row_stride);
    square.lines[r] = _mm512_permutexvar_epi16(interleave, rounded(even, odd));
  }
}

/// Four rounds of sending the even lanes to the upper half of the square, and the odd ones to the lower.
HWY_INLINE void transpose(Square& square) {
  const __m512i evens = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
  const __m512i odds = _mm512_add_epi32(evens, _mm512_set1_epi32(1));
  DEEPNET_UNROLL for (int round = 0; round < 4; ++round) {
    __m512i split[kSide];
    DEEPNET_UNROLL for (int i = 0; i < kSide / 2; ++i) {
      split[i] = _mm512_permutex2var_epi32(square.lines[2 * i], evens, square.lines[2 * i + 1]);
      split[i + kSide / 2] = _mm512_permutex2var_epi32(square.lines[2 * i], odds, square.lines[2 * i + 1]);
    }
    DEEPNET_UNROLL for (int i = 0; i < kSide; ++i) square.lines[i] = split[i];
  }
}

enum class Operand { a, b };

/// One square from the corner of x, which is a or bᵀ.
template <Operand kOperand, bool kWhole>
HWY_INLINE void pack_square(const Matrix<const float>& x, Square& to) {
  Square square;
  if (x.col_stride == 1) {
    pair_along_rows<kWhole>(x, square);
    if constexpr (kOperand == Operand::b) transpose(square);
    DEEPNET_UNROLL for (int i = 0; i < kSide; ++i) to.lines[i] = square.lines[i];
  } else {
    pair_down_columns<kWhole>(x.transposed(), square);
    if constexpr (kOperand == Operand::a) transpose(square);
    DEEPNET_UNROLL for (int i = 0; i < kSide; ++i) to.lines[i] = square.lines[i];
  }
}

/// All the squares of x, which is a or bᵀ, read in the order that x lies in memory.
template <Operand kOperand>
HWY_NOINLINE void pack(const Matrix<const float> x, Square* to) {
  const Index deep = squares_deep(x.cols);
  const Index high = divided_up(x.rows, kSide);
  const bool by_rows = x.col_stride == 1;
  for (Index outer = 0; outer < (by_rows ? high : deep); ++outer) {
    for (Index inner = 0; inner < (by_rows ? deep : high); ++inner) {
      const Index row = (by_rows ? outer : inner) * kSide;
      const Index k = (by_rows ? inner : outer) * kTerms;
      const Matrix<const float> rest = x.block(row, k, x.rows - row, x.cols - k);
      if (kOperand == Operand::b && by_rows && x.row_stride == x.cols) {  // the next rows follow these
        DEEPNET_UNROLL for (Index i = 0; i < kSide * kTerms; i += 16)
            fetch(x.data, (row + kSide) * x.cols + k * kSide + i);
      }
      Square& square = to[row / kSide * deep + k / kTerms];
      if (rest.rows >= kSide && rest.cols >= kTerms) {
        pack_square<kOperand, true>(rest, square);
      } else {
        pack_square<kOperand, false>(rest, square);
      }
    }
  }
}

inline Index packed_bytes(Index rows, Index cols) {
  return round_up(cols, kSide) / kSide * squares_deep(rows) * Index{sizeof(Square)};
}

inline void pack_b(Matrix<const float> b, void* to) {
  pack<Operand::b>(b.transposed(), static_cast<Square*>(to));
}
