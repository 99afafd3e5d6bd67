// Copying an operand into the order in which the tiles read it.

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

/// x as a product in this precision reads it: for bfloat16, the nearest number with 8 significant bits.
template <Precision P, typename T>
HWY_INLINE Vector<T> rounded(Vector<T> x) {
  if constexpr (P == Precision::f32) {
    return x;
  } else {
    // Adding just under half of the last place, and 1 more if that place is odd, sends a tie to the even
    // side.
    const hn::Rebind<std::uint32_t, Tag<T>> words;
    const auto bits = hn::BitCast(words, x);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    const auto sum = hn::Add(hn::Add(bits, hn::Set(words, 0x7fff)), odd);
    return hn::IfThenElse(hn::IsNaN(x), x, hn::BitCast(Tag<T>(), hn::And(sum, hn::Set(words, 0xffff0000))));
  }
}

template <typename T>
constexpr Index whole_vectors(Index count) {
  return round_up(count, kLanes<T>);
}

/// Copies b to `to` with contiguous rows, padded with zeros to whole vectors.
template <Precision P = Precision::f32, typename T>
HWY_NOINLINE Matrix<const T> pack(const Matrix<const T> b, T* to) {
  const Whole<T> whole;
  const Index width = whole_vectors<T>(b.cols);
  const auto put = [&](Vector<T> x, Index r, Index c)
                       DEEPNET_LAMBDA { whole.store(rounded<P, T>(x), to + r * width + c); };
  if (b.col_stride == 1) {
    for (Index r = 0; r < b.rows; ++r)
      for_vectors<T>(b.cols, [&](auto io, Index c) DEEPNET_LAMBDA { put(io.load(&b(r, c)), r, c); });
    return matrix<const T>(to, b.rows, width);
  }
  for (Index c = 0; c < width; c += kLanes<T>) {
    const Index cols = b.cols - c;
    for_vectors<T>(b.rows, [&](auto io, Index r) DEEPNET_LAMBDA {
      Vector<T> square[kLanes<T>];
      const T* column = b.data + c * b.col_stride + r;
      DEEPNET_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
        square[i] = i < cols ? io.load(column + i * b.col_stride) : splat(T{0});
      }
      transpose_square<T>(square);
      DEEPNET_UNROLL for (int i = 0; i < kLanes<T>; ++i) {
        if (i < io.size()) put(square[i], r + i, c);
      }
    });
  }
  return matrix<const T>(to, b.rows, width);
}
