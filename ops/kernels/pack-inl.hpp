// Copying an operand into the order in which the tiles read it.

/// Shuffles are quickest within a block of 128 bits, so a transpose leaves the rest to its loads.
template <typename T>
constexpr int kBlockLanes = std::min<int>(kLanes<T>, 16 / sizeof(T));

/// A vector whose block i comes from rows[i·kBlockLanes] + at.
template <typename D, typename T>
HWY_INLINE hn::Vec<D> load_blocks(D tag, const T* const* rows, Index at) {
  constexpr int kHalf = hn::MaxLanes(D()) / 2;
  if constexpr (kHalf < kBlockLanes<T>) {
    return hn::LoadU(tag, rows[0] + at);
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return hn::Combine(tag, load_blocks(half, rows + kHalf, at), load_blocks(half, rows, at));
#endif
  }
}

/// Lane j of out[i] becomes rows[j][at + i].
template <typename T>
HWY_INLINE void load_transposed(const T* const* rows, Index at, Vector<T> (&out)[kBlockLanes<T>]) {
  constexpr int kCount = kBlockLanes<T>;
  DEEPNET_UNROLL for (int i = 0; i < kCount; ++i) out[i] = load_blocks(Tag<T>(), rows + i, at);
#if HWY_TARGET != HWY_SCALAR
  DEEPNET_UNROLL for (int round = 0; round < kCount / 2; ++round) {
    Vector<T> mixed[kCount];
    DEEPNET_UNROLL for (int i = 0; i < kCount / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(Tag<T>(), out[i], out[i + kCount / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(Tag<T>(), out[i], out[i + kCount / 2]);
    }
    DEEPNET_UNROLL for (int i = 0; i < kCount; ++i) out[i] = mixed[i];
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

/// Copies b to `to` with contiguous rows, padded to whole vectors.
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
    const T* columns[kLanes<T>];
    for (Index i = 0; i < kLanes<T>; ++i) columns[i] = b.data + std::min(c + i, b.cols - 1) * b.col_stride;
    Index r = 0;
    for (; r + kBlockLanes<T> <= b.rows; r += kBlockLanes<T>) {
      Vector<T> rows[kBlockLanes<T>];
      if (b.col_stride == b.rows) {  // the next columns follow these
        DEEPNET_UNROLL for (Index i = 0; i < kBlockLanes<T> * kLanes<T>; i += 64 / Index{sizeof(T)})
            fetch(columns[0], (b.rows + r) * kLanes<T> + i);
      }
      load_transposed<T>(columns, r, rows);
      DEEPNET_UNROLL for (int i = 0; i < kBlockLanes<T>; ++i) put(rows[i], r + i, c);
    }
    for (; r < b.rows; ++r) {
      T row[kLanes<T>];
      for (Index i = 0; i < kLanes<T>; ++i) row[i] = columns[i][r];
      put(whole.load(row), r, c);
    }
  }
  return matrix<const T>(to, b.rows, width);
}
