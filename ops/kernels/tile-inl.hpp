// The product of a and one narrow panel of b. A tile of c stays in registers while a's elements are broadcast
// against b's rows. Every element is summed in the same order, so a row's bits do not depend on the rows
// around it. A sum starts at zero, and only then joins c, so it loses nothing if c is much larger.

constexpr bool kManyRegisters = HWY_ARCH_ARM_A64 || (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3);
#if HWY_ARCH_WASM  // A browser keeps some of x86's 16 registers, and with no FMA each product needs one more.
constexpr int kTileVectors = 4;
constexpr int kAccumulators = 8;
#else
constexpr int kTileVectors = kManyRegisters ? 4 : 2;
constexpr int kAccumulators = 6 * kTileVectors;
#endif
constexpr int kTileRows = kAccumulators / kTileVectors;
/// Steps of the tile loop between prefetches. With four, GCC runs out of AVX2's registers.
constexpr int kUnroll = HWY_ARCH_WASM ? 1 : 2;

/// A Product on one panel of b, which has contiguous rows of whole vectors.
template <typename T>
struct Panel {
  Matrix<T> c;
  Matrix<const T> a, b;
  bool accumulate;
  const T* bias;
  bool relu;
};

/// sum += a·b, in sum's own register. GCC 16 would put the result in a's, run out of registers and spill a
/// sum, which halves AVX2's speed.
template <typename V>
HWY_INLINE void multiply_add(V a, V b, V& sum) {
  sum = hn::MulAdd(a, b, sum);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2 && !HWY_COMPILER_CLANG
  asm("" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
#endif
}

/// With `kCopies` it also packs b into `copy` as it reads it, which then costs no time.
template <int Rows, int Vectors, bool kCopies = false, typename T>
HWY_INLINE void multiply_tile(const Panel<T>& p, Index first_row, Prefetcher& ahead, T* copy = nullptr) {
  const Whole<T> io;
  const Index c_stride = p.c.row_stride;
  T* c = p.c.data + first_row * c_stride;
  Vector<T> sums[Rows][Vectors];
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = splat(T{0});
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
    if constexpr (kCopies) {
      DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) io.store(b_row[v], copy + v * kLanes<T>);
      copy += Vectors * kLanes<T>;
    }
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector<T> element = splat(r < kHalf ? upper[r * a_row] : lower[(r - kHalf) * a_row]);
      DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) multiply_add(element, b_row[v], sums[r][v]);
    }
    upper += a_step, lower += a_step, b += b_step;
    asm(""
        : "+r"(upper), "+r"(lower),
          "+r"(b));  // or the compiler derives a pointer for each load, and spills them
  };
  Index left = p.a.cols;
  for (; left >= kUnroll; left -= kUnroll) {
    if constexpr (Vectors == kTileVectors && !HWY_ARCH_WASM) ahead.step();  // which cannot prefetch
    DEEPNET_UNROLL for (int i = 0; i < kUnroll; ++i) step();
  }
  for (; left > 0; --left) step();

  const auto for_each_sum = [&](const auto& visit) DEEPNET_LAMBDA {
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
      DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) visit(sums[r][v], c + r * c_stride + v * kLanes<T>, v);
    }
  };
  if (p.accumulate) {
    for_each_sum([&](Vector<T>& sum, T* at, int) DEEPNET_LAMBDA { sum = hn::Add(sum, io.load(at)); });
  } else if (const T* bias = p.bias) {
    for_each_sum([&](Vector<T>& sum, T*, int v)
                     DEEPNET_LAMBDA { sum = hn::Add(sum, io.load(bias + v * kLanes<T>)); });
  }
  if (p.relu) for_each_sum([&](Vector<T>& sum, T*, int) DEEPNET_LAMBDA { sum = relu_keeping_nan<T>(sum); });
  for_each_sum([&](Vector<T>& sum, T* at, int) DEEPNET_LAMBDA { io.store(sum, at); });
}

/// A product whose c is exactly `Vectors` wide: the tallest tiles that fit, then shorter ones.
template <int Vectors, int Rows = std::min(8, kAccumulators / Vectors), typename T>
HWY_NOINLINE void multiply_rows(const Panel<T>& p, Prefetcher& ahead, Index row = 0) {
  Prefetcher in_registers = ahead;
  for (; row + Rows <= p.c.rows; row += Rows) {
    // A tile of two rows waits for its own sums, so the last eight go as four and four.
    if (Rows > 4 && Rows < 8 && p.c.rows - row == 8) break;
    multiply_tile<Rows, Vectors>(p, row, in_registers);
  }
  if constexpr (Vectors == kTileVectors) ahead = in_registers;
  if constexpr (Rows > 1) {
    // A whole panel has a tile of every height, so that a beam of 5 reads the weights once.
    constexpr int kShorter = Vectors == kTileVectors ? Rows - 1 : (Rows > 4 ? 4 : Rows / 2);
    if (row < p.c.rows) multiply_rows<Vectors, kShorter>(p, ahead, row);
  }
}

template <int Vectors = kTileVectors, typename T>
HWY_INLINE void multiply_panel(const Panel<T>& p, Prefetcher& ahead) {
  if (p.c.cols == Vectors * kLanes<T>) return multiply_rows<Vectors>(p, ahead);
  if constexpr (Vectors > 1) multiply_panel<Vectors - 1>(p, ahead);
}

/// A product on a whole panel and at least a whole tile, which leaves b packed in `copy`.
template <typename T>
HWY_NOINLINE void multiply_and_pack(const Panel<T>& p, Prefetcher& ahead, T* copy) {
  Prefetcher in_registers = ahead;
  multiply_tile<kTileRows, kTileVectors, true>(p, 0, in_registers, copy);
  ahead = in_registers;
  multiply_rows<kTileVectors>(
      Panel<T>{p.c, p.a, matrix(copy, p.b.rows, p.b.cols), p.accumulate, p.bias, p.relu}, ahead, kTileRows);
}

/// A product whose c is narrower than a vector, and whose b is padded to one: c goes through the stack.
template <typename T>
HWY_NOINLINE void multiply_tail(const Panel<T>& p, Prefetcher& ahead) {
  constexpr Index kRows = 32;
  HWY_ALIGN T padded[kRows * kLanes<T>];
  const Tail<T> io{p.c.cols};
  for (Index first = 0; first < p.c.rows; first += kRows) {
    const Index rows = std::min(kRows, p.c.rows - first);
    for (Index r = 0; r < rows; ++r) {
      const T* start = p.accumulate ? &p.c(first + r, 0) : p.bias;
      Whole<T>().store(start != nullptr ? io.load(start) : splat(T{0}), padded + r * kLanes<T>);
    }
    multiply_rows<1>(Panel<T>{matrix(padded, rows, kLanes<T>), p.a.block(first, 0, rows, p.a.cols), p.b, true,
                              nullptr, p.relu},
                     ahead);
    for (Index r = 0; r < rows; ++r) io.store(Whole<T>().load(padded + r * kLanes<T>), &p.c(first + r, 0));
  }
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
