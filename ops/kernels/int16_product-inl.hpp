// The product of 16-bit integers: the float tile's loop, with a pair of terms at each step.

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr bool kMayHaveVnni = true;
#else
constexpr bool kMayHaveVnni = false;
#endif

/// sum += a.low·b.low + a.high·b.high. Highway has no VNNI for 16 bits.
template <bool kVnni>
HWY_INLINE void multiply_pairs(Words a, Words b, Words& sum) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kVnni) {
    asm("vpdpwssd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  } else {
    sum.raw = _mm512_add_epi32(sum.raw, _mm512_madd_epi16(a.raw, b.raw));
    asm("" : "+v"(sum.raw));  // or the compiler regroups the additions, and runs out of registers
  }
#elif HWY_TARGET == HWY_AVX2
  asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
#elif HWY_TARGET == HWY_SSE4
  sum.raw = _mm_add_epi32(sum.raw, _mm_madd_epi16(a.raw, b.raw));
#else
  const auto low = [](Words x) DEEPNET_LAMBDA { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  sum = hn::Add(hn::Add(sum, hn::Mul(low(a), low(b))), hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b)));
#endif
}

/// The same for a row of a tile.
template <bool kVnni>
HWY_INLINE void multiply_pairs(Words a, const Words (&b)[kTileVectors], Words (&sums)[kTileVectors]) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (!kVnni) {  // Zen 3 is 7% slower if each addition follows its own product
    __m256i first;
    asm("vpmaddwd %4, %3, %2; vpmaddwd %5, %3, %3; vpaddd %2, %0, %0; vpaddd %3, %1, %1"
        : "+x"(sums[0].raw), "+x"(sums[1].raw), "=&x"(first), "+&x"(a.raw)
        : "x"(b[0].raw), "x"(b[1].raw));
    return;
  }
#endif
  DEEPNET_UNROLL for (int v = 0; v < kTileVectors; ++v) multiply_pairs<kVnni>(a, b[v], sums[v]);
}

/// One run of a strip of a and of a panel of b, as round_columns() left them, and the part of c that they
/// make.
struct IntegerPanel {
  Matrix<float> c;
  const float* a;  ///< transposed, and kStripRows wide
  const float* b;
  Index pairs;
  bool accumulate;
  const float* bias;
  bool relu;
};

/// sum·x·y + start. The smaller scale goes first, since then nothing overflows or underflows on the way.
HWY_INLINE Vector<float> unscaled(Words sum, Vector<float> x, Vector<float> y, Vector<float> start) {
  const auto x_first = hn::Lt(x, y);  // Min would lose a NaN
  return hn::MulAdd(hn::Mul(hn::ConvertTo(Tag<float>(), sum), hn::IfThenElse(x_first, x, y)),
                    hn::IfThenElse(x_first, y, x), start);
}

template <bool kVnni, int Rows>
HWY_INLINE void multiply_integer_tile(const IntegerPanel& p, Index first_row, Prefetcher& ahead) {
  constexpr Index kWidth = kPanelWidth<float>;
  const Whole<float> io;
  const Index c_stride = p.c.row_stride;
  float* c = p.c.data + first_row * c_stride;
  Words sums[Rows][kTileVectors];
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < kTileVectors; ++v) sums[r][v] = hn::Zero(Tag<std::int32_t>());
    DEEPNET_UNROLL for (Index i = 0; i < kWidth; i += 16) fetch(c, r * c_stride + i);
  }

  const float* a = p.a + first_row;
  const float* b = p.b;
  const auto step = [&]() DEEPNET_LAMBDA {
    a += kStripRows, b += kWidth;
    Words b_row[kTileVectors];
    DEEPNET_UNROLL for (int v = 0; v < kTileVectors; ++v) b_row[v] = as_words(io.load(b + v * kLanes<float>));
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r)
        multiply_pairs<kVnni>(as_words(splat(a[r])), b_row, sums[r]);
  };
  Index left = p.pairs;
  for (; left >= 2; left -= 2) {
    ahead.step();
    step();
    step();
  }
  if (left > 0) step();

  const float* start = p.accumulate ? c : p.bias;
  const Index start_stride = p.accumulate ? c_stride : 0;
  const float* a_scales = p.a + first_row;
  const float* b_scales = p.b;
  const bool relu = p.relu;
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < kTileVectors; ++v) {
      const Index col = v * kLanes<float>;
      Vector<float> sum = unscaled(sums[r][v], splat(a_scales[r]), io.load(b_scales + col),
                                   start != nullptr ? io.load(start + r * start_stride + col) : splat(0.0F));
      if (relu) sum = relu_keeping_nan<float>(sum);
      io.store(sum, c + r * c_stride + col);
    }
  }
}

/// A panel of the full width: the tallest tiles that fit, then a shorter one.
template <bool kVnni, int Rows = kTileRows>
HWY_NOINLINE void multiply_integer_rows(const IntegerPanel& p, Prefetcher& ahead, Index row = 0) {
  Prefetcher in_registers = ahead;
  for (; row + Rows <= p.c.rows; row += Rows) multiply_integer_tile<kVnni, Rows>(p, row, in_registers);
  ahead = in_registers;
  if constexpr (Rows > 1) {
    if (row < p.c.rows) multiply_integer_rows<kVnni, Rows - 1>(p, ahead, row);
  }
}

/// The last panel, if it is narrower: c and the bias go through the stack.
template <bool kVnni>
HWY_NOINLINE void multiply_integer_tail(const IntegerPanel& p, Prefetcher& ahead) {
  HWY_ALIGN float padded[kStripRows * kPanelWidth<float>] = {};
  const Matrix<float> c = matrix(padded, p.c.rows, kPanelWidth<float>);
  for (Index r = 0; r < c.rows; ++r) {
    if (const float* start = p.accumulate ? &p.c(r, 0) : p.bias) std::copy_n(start, p.c.cols, &c(r, 0));
  }
  multiply_integer_rows<kVnni>({c, p.a, p.b, p.pairs, true, nullptr, p.relu}, ahead);
  for (Index r = 0; r < c.rows; ++r) std::copy_n(&c(r, 0), p.c.cols, &p.c(r, 0));
}

/// Adds the run of terms from `k` to `cols` columns of c from `first`. The panels of b are `panel_size`
/// apart.
template <bool kVnni>
HWY_INLINE void multiply_integer_run(const Product<float>& p, Index k, Index first, Index cols,
                                     const float* b, Index panel_size, Prefetcher& ahead) {
  constexpr Index kWidth = kPanelWidth<float>;
  constexpr Index kStripSize = integer_rows(kRunTerms) * kStripRows;
  const Index terms = std::min(kRunTerms, p.b.rows - k);
  auto* floats = static_cast<float*>(thread_workspace().strip);
  float* strips = floats + kRunTerms * kStripRows;
  // A panel of packed weights should meet many rows, because the next is fetched from memory meanwhile.
  const Index most_rows = kStripRows * (p.packed_b != nullptr ? 4 : 1);
  for (Index row = 0; row < p.c.rows; row += most_rows) {
    const Index rows = std::min(most_rows, p.c.rows - row);
    for (Index r = 0; r < rows; r += kStripRows) {
      const Matrix<const float> a = p.a.block(row + r, k, std::min(kStripRows, rows - r), terms);
      round_columns<kStripRows>(pack(a.transposed(), floats), strips + r / kStripRows * kStripSize);
    }
    for (Index col = 0; col < cols; col += kWidth) {
      const float* panel = b + col / kWidth * panel_size;
      if (p.packed_b != nullptr) {
        const Upcoming next(panel + panel_size, 0, integer_bytes(terms, kWidth));
        ahead = Prefetcher(next, divided_up(rows, kTileRows) * terms / 4);
      }
      for (Index r = 0; r < rows; r += kStripRows) {
        const IntegerPanel part{.c = p.c.block(row + r, first + col, std::min(kStripRows, rows - r),
                                               std::min(kWidth, cols - col)),
                                .a = strips + r / kStripRows * kStripSize,
                                .b = panel,
                                .pairs = divided_up(terms, 2),
                                .accumulate = p.accumulate || k > 0,
                                .bias = p.bias != nullptr ? p.bias + first + col : nullptr,
                                .relu = p.relu && k + terms == p.b.rows};
        if (part.c.cols == kWidth) {
          multiply_integer_rows<kVnni>(part, ahead);
        } else {
          multiply_integer_tail<kVnni>(part, ahead);
        }
      }
    }
  }
}

template <bool kVnni>
void integer_product(const Product<float>& p) {
  if (p.b.rows == 0) return product<float>({p.c, p.a, p.b, p.accumulate, p.bias, p.relu});
  Prefetcher ahead(p.upcoming, prefetch_steps(p.c, p.a.cols) / 2);
  if (p.packed_b != nullptr) {
    for (Index k = 0; k < p.b.rows; k += kRunTerms) {
      multiply_integer_run<kVnni>(p, k, 0, p.c.cols,
                                  static_cast<const float*>(p.packed_b) + integer_panel_size(k),
                                  integer_panel_size(p.b.rows), ahead);
    }
    return;
  }
  constexpr Index kMostCols = 512;  // a little over 256 KiB
  auto* block = static_cast<float*>(thread_workspace().block);
  for (Index col = 0; col < p.c.cols; col += kMostCols) {
    for (Index k = 0; k < p.b.rows; k += kRunTerms) {
      const auto b =
          p.b.block(k, col, std::min(kRunTerms, p.b.rows - k), std::min(kMostCols, p.c.cols - col));
      pack_integers(b, block);
      multiply_integer_run<kVnni>(p, k, col, b.cols, block, integer_panel_size(b.rows), ahead);
    }
  }
}

template <bool kVnni>
constexpr Multiplier<float> kIntegerMultiplier{integer_product<kVnni>, integer_bytes, pack_integers,
                                               2 * kPrefetchStep<float>};
