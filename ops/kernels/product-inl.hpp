// The matrix product. A tile of c stays in registers while a's elements are broadcast against b's rows.
// Every element is summed in the same order, so a row's bits do not depend on the rows around it.

constexpr bool kManyRegisters = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3);
constexpr int kTileVectors = kManyRegisters ? 4 : 2;
constexpr int kAccumulators = 6 * kTileVectors;
/// Steps of the tile loop between prefetches. With four, GCC runs out of AVX2's registers.
constexpr int kUnroll = kLanes<float> >= 16 ? 1 : 2;
constexpr Index kPanelDepth = 256;

/// Walks through a product's upcoming memory, at most a cache line for each step of a tile.
struct Prefetcher {
  std::uintptr_t first = 0, second = 0;
  Index first_step = 0, second_step = 0;

  HWY_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(first += first_step), 0, 2);    // NOLINT(*-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(second += second_step), 0, 2);  // NOLINT(*-int-to-ptr)
  }
};

template <typename T>
HWY_INLINE Prefetcher prefetcher_for(const Product<T>& p) {
  const auto idle = reinterpret_cast<std::uintptr_t>(&p);  // already in cache
  const auto& [first, second] = p.upcoming;
  if (first.bytes == 0 && second.bytes == 0) return {idle, idle, 0, 0};
  const Index steps = 1 + p.c.rows * p.c.cols * p.a.cols / (kAccumulators * kLanes<T> * kUnroll);
  const auto pace = [&](Index bytes) {
    return std::clamp<Index>((bytes + (bytes < 0 ? 1 - steps : steps - 1)) / steps, -64, 64);
  };
  return {first.bytes != 0 ? first.address : idle, second.bytes != 0 ? second.address : idle,
          pace(first.bytes), pace(second.bytes)};
}

template <int Rows, int Vectors, typename T>
HWY_INLINE void multiply_tile(const Product<T>& p, Index first_row, Prefetcher& ahead) {
  const Whole<T> io;
  const Index c_stride = p.c.row_stride;
  T* c = p.c.data + first_row * c_stride;
  const T* start = p.accumulate ? c : p.bias;
  const Index start_stride = p.accumulate ? c_stride : 0;

  Vector<T> sums[Rows][Vectors];
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) {
      sums[r][v] = start != nullptr ? io.load(start + r * start_stride + v * kLanes<T>) : splat(T{0});
    }
  }

  // Two pointers reach all the rows of a, so the loop spends its instructions on loads and multiply-adds.
  constexpr int kHalf = (Rows + 1) / 2;
  const Index a_row = p.a.row_stride, a_step = p.a.col_stride, b_step = p.b.row_stride;
  const T* upper = p.a.data + first_row * a_row;
  const T* lower = upper + kHalf * a_row;
  const T* b = p.b.data;
  const auto step = [&]() DEEPNET_LAMBDA {
    Vector<T> b_row[Vectors];
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) b_row[v] = io.load(b + v * kLanes<T>);
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector<T> element = splat(r < kHalf ? upper[r * a_row] : lower[(r - kHalf) * a_row]);
      DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, b_row[v], sums[r][v]);
    }
    upper += a_step, lower += a_step, b += b_step;
    asm(""
        : "+r"(upper), "+r"(lower),
          "+r"(b));  // or the compiler derives a pointer for each load, and spills them
  };
  Index left = p.a.cols;
  for (; left >= kUnroll; left -= kUnroll) {
    if constexpr (Vectors == kTileVectors) ahead.step();
    DEEPNET_UNROLL for (int i = 0; i < kUnroll; ++i) step();
  }
  for (; left > 0; --left) step();

  const bool relu = p.relu;
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) {
      Vector<T> sum = sums[r][v];
      if (relu) sum = hn::IfThenZeroElse(hn::Lt(sum, splat(T{0})), sum);  // Max would lose a NaN
      io.store(sum, c + r * c_stride + v * kLanes<T>);
    }
  }
}

/// A product whose c is exactly `Vectors` wide: the tallest tiles that fit, then shorter ones.
template <int Vectors, int Rows = std::min(8, kAccumulators / Vectors), typename T>
HWY_NOINLINE void multiply_rows(const Product<T>& p, Prefetcher& ahead, Index row = 0) {
  Prefetcher in_registers = ahead;
  for (; row + Rows <= p.c.rows; row += Rows) multiply_tile<Rows, Vectors>(p, row, in_registers);
  if constexpr (Vectors == kTileVectors) ahead = in_registers;
  if constexpr (Rows > 1) {
    if (row < p.c.rows) multiply_rows<Vectors, (Rows > 4 ? 4 : Rows / 2)>(p, ahead, row);
  }
}

template <int Vectors = kTileVectors, typename T>
HWY_INLINE void multiply_panel(const Product<T>& p, Prefetcher& ahead) {
  if (p.c.cols == Vectors * kLanes<T>) return multiply_rows<Vectors>(p, ahead);
  if constexpr (Vectors > 1) multiply_panel<Vectors - 1>(p, ahead);
}

/// A product whose c is narrower than a vector, and whose b is padded to one: c goes through the stack.
template <typename T>
HWY_NOINLINE void multiply_tail(const Product<T>& p, Prefetcher& ahead) {
  constexpr Index kRows = 32;
  HWY_ALIGN T padded[kRows * kLanes<T>];
  const Tail<T> io{p.c.cols};
  for (Index first = 0; first < p.c.rows; first += kRows) {
    const Index rows = std::min(kRows, p.c.rows - first);
    for (Index r = 0; r < rows; ++r) {
      const T* start = p.accumulate ? &p.c(first + r, 0) : p.bias;
      Whole<T>().store(start != nullptr ? io.load(start) : splat(T{0}), padded + r * kLanes<T>);
    }
    multiply_rows<1>(Product<T>{matrix(padded, rows, kLanes<T>), p.a.block(first, 0, rows, p.a.cols), p.b,
                                true, nullptr, p.relu},
                     ahead);
    for (Index r = 0; r < rows; ++r) io.store(Whole<T>().load(padded + r * kLanes<T>), &p.c(first + r, 0));
  }
}

/// Transposes a square of vectors in log₂(lanes) rounds of shuffles.
template <typename T>
HWY_INLINE void transpose_square([[maybe_unused]] Vector<T> (&square)[kLanes<T>]) {
#if HWY_TARGET != HWY_SCALAR
  constexpr int kHalf = kLanes<T> / 2;
  constexpr int kRounds = std::countr_zero(std::size_t{kLanes<T>});
  const Tag<T> tag;
  DEEPNET_UNROLL for (int round = 0; round < kRounds; ++round) {
    Vector<T> split[kLanes<T>];
    DEEPNET_UNROLL for (int i = 0; i < kHalf; ++i) {
      if constexpr (sizeof(Vector<T>) != 32) {
        split[i] = hn::ConcatEven(tag, square[2 * i + 1], square[2 * i]);
        split[i + kHalf] = hn::ConcatOdd(tag, square[2 * i + 1], square[2 * i]);
      } else if (round ==
                 0) {  // AVX2 shuffles quickly only within a half, so swap the halves once and stay inside
        split[i] = hn::ConcatLowerLower(tag, square[i + kHalf], square[i]);
        split[i + kHalf] = hn::ConcatUpperUpper(tag, square[i + kHalf], square[i]);
      } else {
        const int from = i + i / (kHalf / 2) * (kHalf / 2);
        split[2 * i] = hn::InterleaveLower(tag, square[from], square[from + kHalf / 2]);
        split[2 * i + 1] = hn::InterleaveUpper(tag, square[from], square[from + kHalf / 2]);
      }
    }
    DEEPNET_UNROLL for (int i = 0; i < kLanes<T>; ++i) square[i] = split[i];
  }
#endif
}

/// Copies b to `to` with contiguous rows, padded with zeros to whole vectors.
template <typename T>
HWY_NOINLINE Matrix<const T> pack(const Matrix<const T> b, T* to) {
  const Whole<T> whole;
  const Index width = (b.cols + kLanes<T> - 1) / kLanes<T> * kLanes<T>;
  if (b.col_stride == 1) {
    for (Index r = 0; r < b.rows; ++r) {
      for_vectors<T>(b.cols, [&](auto io, Index c)
                                 DEEPNET_LAMBDA { whole.store(io.load(&b(r, c)), to + r * width + c); });
    }
    return matrix<const T>(to, b.rows, width);
  }
  for (Index c = 0; c < width; c += kLanes<T>) {
    Index r = 0;
    for (; r + kLanes<T> <= b.rows; r += kLanes<T>) {
      Vector<T> square[kLanes<T>];
      DEEPNET_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
        square[i] = c + i < b.cols ? whole.load(b.data + (c + i) * b.col_stride + r) : splat(T{0});
      }
      transpose_square<T>(square);
      DEEPNET_UNROLL for (int i = 0; i < kLanes<T>; ++i) whole.store(square[i], to + (r + i) * width + c);
    }
    for (; r < b.rows; ++r) {
      for (Index i = c; i < c + kLanes<T>; ++i) to[r * width + i] = i < b.cols ? b(r, i) : T{0};
    }
  }
  return matrix<const T>(to, b.rows, width);
}

template <typename T>
HWY_NOINLINE void product_in_panels(const Product<T>& p, Prefetcher& ahead) {
  constexpr Index kPanelWidth = kTileVectors * kLanes<T>;
  HWY_ALIGN T packed[kPanelDepth * kPanelWidth];
  const Index depth = p.a.cols;
  // A panel of a b that is larger than the first-level cache crowds into a few of its sets, so copy that too.
  const bool crowded =
      std::min(depth, kPanelDepth) * p.b.row_stride * sizeof(T) >= 32 << 10 && p.c.rows >= 32;
  const bool scattered = p.b.col_stride != 1 || crowded;

  for (Index k = 0; k == 0 || k < depth; k += kPanelDepth) {
    const Index part = std::min(kPanelDepth, depth - k);
    for (Index col = 0, width = 0; col < p.c.cols; col += width) {
      const Index left = p.c.cols - col;
      const bool tail = left < kLanes<T>;
      width = tail ? left : std::min(kPanelWidth, left / kLanes<T> * kLanes<T>);
      const Matrix<const T> b = p.b.block(k, col, part, width);
      const Product<T> panel{p.c.block(0, col, p.c.rows, width),         p.a.block(0, k, p.c.rows, part),
                             scattered || tail ? pack(b, packed) : b,    p.accumulate || k > 0,
                             p.bias != nullptr ? p.bias + col : nullptr, p.relu && k + part == depth};
      tail ? multiply_tail(panel, ahead) : multiply_panel(panel, ahead);
    }
  }
}

template <typename T>
HWY_INLINE void product(const Product<T>& p) {
  const bool one_panel = p.b.col_stride == 1 && p.c.cols % kLanes<T> == 0 &&
                         p.c.cols <= kTileVectors * kLanes<T> && p.a.cols <= kPanelDepth;
  Prefetcher ahead = prefetcher_for(p);
  one_panel ? multiply_panel(p, ahead) : product_in_panels(p, ahead);
}

inline double spin_multiply_adds(Index rounds) {
  volatile float unknown = 0.5F;  // keeps the compiler from folding the loop, or merging the chains
  const Vector<float> factor = splat<float>(unknown);
  Vector<float> sums[kAccumulators];
  DEEPNET_UNROLL for (int i = 0; i < kAccumulators; ++i) sums[i] = splat<float>(unknown);
  for (Index round = 0; round < rounds; ++round) {
    DEEPNET_UNROLL for (int i = 0; i < kAccumulators; ++i) sums[i] = hn::MulAdd(factor, factor, sums[i]);
  }
  DEEPNET_UNROLL for (int i = 0; i < kAccumulators; ++i) unknown = hn::GetLane(sums[i]);
  return 2.0 * kAccumulators * kLanes<float> * static_cast<double>(rounds);
}
