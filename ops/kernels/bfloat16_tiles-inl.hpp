// The innermost loops of the bfloat16 product, for each kind of instruction.

/// AMX, on Xeons since Sapphire Rapids: one instruction multiplies two squares. Registers 0 to 3 hold 2 × 2
/// squares of sums, 4 and 5 squares of a, and 6 and 7 squares of b.
struct Amx {
  static constexpr Index kStripRows = 2 * kSide;
  static constexpr int kStepsASquare = 16;
  static constexpr Index kStepSize = 4 * kSide * kSide * kTerms / kStepsASquare;

  struct alignas(64) Config {
    std::uint8_t palette = 1;
    std::uint8_t reserved[15]{};
    std::uint16_t line_bytes[16]{64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t lines[16]{16, 16, 16, 16, 16, 16, 16, 16};
  };
  using Sums = __m512[2][2][kSide];

  template <bool kTall, bool kWide>
  HWY_INLINE static void sum_tile(const Strip& s, const Square* b, Sums& sums) {
    asm volatile("" ::: "memory");  // GCC's intrinsics do not tell it which memory they read and write
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (Index k = 0; k < s.deep; ++k) {
      _tile_loadd(4, s.a + k, 64);
      _tile_stream_loadd(6, b + k, 64);
      _tile_dpbf16ps(0, 4, 6);
      if constexpr (kWide) {
        _tile_stream_loadd(7, b + s.b_stride + k, 64);
        _tile_dpbf16ps(1, 4, 7);
      }
      if constexpr (kTall) {
        _tile_loadd(5, s.a + s.deep + k, 64);
        _tile_dpbf16ps(2, 5, 6);
        if constexpr (kWide) _tile_dpbf16ps(3, 5, 7);
      }
    }
    _tile_stored(0, sums[0][0], 64);
    if constexpr (kWide) _tile_stored(1, sums[0][1], 64);
    if constexpr (kTall) _tile_stored(2, sums[1][0], 64);
    if constexpr (kTall && kWide) _tile_stored(3, sums[1][1], 64);
    asm volatile("" : : "r"(sums) : "memory");
  }

  template <bool kTall>
  HWY_INLINE static void multiply_strip(const Strip s, Prefetcher& ahead) {
    for (Index col = 0; col < s.c.cols; col += 2 * kSide) {
      const Square* b = s.b + col / kSide * s.b_stride;
      const __mmask16 left = first_lanes(s.c.cols - col);
      const __mmask16 right = first_lanes(s.c.cols - col - kSide);
      Sums sums;
      for (Index i = 0; i < std::min<Index>(s.deep, 4) * kStepsASquare; ++i) ahead.step();
      if (right != 0) {
        sum_tile<kTall, true>(s, b, sums);
      } else {
        sum_tile<kTall, false>(s, b, sums);
      }
      for (Index row = 0; row < s.c.rows; ++row) {
        s.store(sums[row / kSide][0][row % kSide], row, col, left);
        if (right != 0) s.store(sums[row / kSide][1][row % kSide], row, col + kSide, right);
      }
    }
  }

  HWY_NOINLINE static void multiply(const Strip& s, Prefetcher& ahead) {
    if (s.c.rows > kSide) return multiply_strip<true>(s, ahead);
    multiply_strip<false>(s, ahead);
  }
};

inline void amx_product(const Product<float>& p) {
  static constexpr Amx::Config kConfig;
  _tile_loadconfig(&kConfig);  // each time, since another library in the process may have changed it
  product<Amx>(p);
}

/// AVX512-BF16: the float tile's loop, with a pair of terms at each step.
struct Vectors {
  static constexpr Index kStripRows = 3 * kSide;
  static constexpr int kRows = 6;
  static constexpr int kVectors = 4;
  static constexpr Index kStepSize = 2 * kSide * kRows * kVectors;

  template <int Rows, int Width>
  HWY_INLINE static void multiply_tile(const Strip& s, Index row, Index col, Prefetcher& ahead) {
    __m512 sums[Rows][Width] = {};
    const Square* b = s.b + col / kSide * s.b_stride;
    for (Index k = 0; k < s.deep; ++k) {
      if (k < Rows) {  // c is fetched a row at a time, to be there when the sums are
        DEEPNET_UNROLL for (int v = 0; v < Width; ++v) fetch(&s.c(row + k, col), v * kSide);
      }
      const float* a[Rows];  // a pair has a float's size
      DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) a[r] =
          reinterpret_cast<const float*>(&s.a[(row + r) / kSide * s.deep + k].lines[(row + r) % kSide]);
      for (Index pair = 0; pair < kSide; ++pair) {
        ahead.step();
        __m512bh b_row[Width];
        DEEPNET_UNROLL for (int v = 0; v < Width; ++v) b_row[v] = (__m512bh)b[v * s.b_stride + k].lines[pair];
        DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
          const auto element = (__m512bh)_mm512_set1_ps(a[r][pair]);
          DEEPNET_UNROLL for (int v = 0; v < Width; ++v) sums[r][v] =
              _mm512_dpbf16_ps(sums[r][v], element, b_row[v]);
        }
      }
    }
    const Strip out = s;  // a copy, which no store can alias
    const __mmask16 last = first_lanes(s.c.cols - col - (Width - 1) * kSide);
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
      DEEPNET_UNROLL for (int v = 0; v < Width; ++v)
          out.store(sums[r][v], row + r, col + v * kSide, v + 1 < Width ? 0xffff : last);
    }
  }

  /// The tallest tiles that fit, then shorter ones.
  template <int Width, int Rows = kRows>
  HWY_NOINLINE static void multiply_panel(const Strip& s, Index col, Prefetcher& ahead, Index row = 0) {
    Prefetcher in_registers = ahead;
    for (; row + Rows <= s.c.rows; row += Rows) multiply_tile<Rows, Width>(s, row, col, in_registers);
    ahead = in_registers;
    if constexpr (Rows > 1) {
      if (row < s.c.rows) multiply_panel<Width, Rows - 1>(s, col, ahead, row);
    }
  }

  HWY_INLINE static void multiply(const Strip& s, Prefetcher& ahead) {
    Index col = 0;
    for (; col + (kVectors - 1) * kSide < s.c.cols; col += kVectors * kSide)
      multiply_panel<kVectors>(s, col, ahead);
    if (col + kSide < s.c.cols) {
      multiply_panel<2>(s, col, ahead);
      col += 2 * kSide;
    }
    if (col < s.c.cols) multiply_panel<1>(s, col, ahead);
  }
};

inline void vector_product(const Product<float>& p) { product<Vectors>(p); }
