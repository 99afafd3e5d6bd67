// Copying an operand into the order in which the tiles read it.

/// Shuffles are quickest within a block of 128 bits, so a transpose leaves the rest to its loads.
template <typename T>
constexpr int kBlockLanes = std::min<int>(kLanes<T>, 16 / sizeof(T));

/// Pointers to rows of x from `first`. Those past its end repeat the last.
template <typename T, int Count>
HWY_INLINE void point_at_rows(const Matrix<const T>& x, Index first, const T* (&rows)[Count]) {
  rows[0] = x.data + first * x.row_stride;
  DEEPNET_UNROLL for (int r = 1; r < Count; ++r) rows[r] =
      rows[r - 1] + (first + r < x.rows ? x.row_stride : 0);
}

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

// These two take a matrix as four numbers, which stay in registers.

template <Precision P, typename T>
HWY_NOINLINE void copy_rows(const T* x, Index rows, Index cols, Index stride, T* to) {
  constexpr Index kRowsAhead = 8;  // a row is too short for the CPU to see the next one coming
  for (Index r = 0; r < rows; ++r, x += stride, to += whole_vectors<T>(cols)) {
    for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      fetch(x, kRowsAhead * stride + c);
      Whole<T>().store(rounded<P, T>(io.load(x + c)), to + c);
    });
  }
}

template <Precision P, typename T>
HWY_NOINLINE void copy_transposed(const T* x, Index rows, Index cols, Index stride, T* to) {
  const Index width = whole_vectors<T>(rows);
  for (Index first = 0; first < rows; first += kLanes<T>) {
    const T* from[kLanes<T>];
    point_at_rows<T>({x, rows, cols, stride}, first, from);
    T* at = to + first;
    const auto put = [&](Vector<T> column) DEEPNET_LAMBDA {
      Whole<T>().store(rounded<P, T>(column), at);
      at += width;
    };
    const auto put_block = [&](Index c) DEEPNET_LAMBDA {
      Vector<T> columns[kBlockLanes<T>];
      load_transposed<T>(from, c, columns);
      DEEPNET_UNROLL for (int i = 0; i < kBlockLanes<T>; ++i) put(columns[i]);
    };
    constexpr Index kLine = 64 / sizeof(T);
    Index c = 0;
    for (; c + kLine <= cols; c += kLine) {
      DEEPNET_UNROLL for (int r = 0; r < kLanes<T>; ++r) fetch(from[r], kLanes<T> * stride + c);
      DEEPNET_UNROLL for (Index i = 0; i < kLine; i += kBlockLanes<T>) put_block(c + i);
    }
    for (; c + kBlockLanes<T> <= cols; c += kBlockLanes<T>) put_block(c);
    for (; HWY_UNLIKELY(c < cols); ++c) {
      T column[kLanes<T>];
      DEEPNET_UNROLL for (int r = 0; r < kLanes<T>; ++r) column[r] = from[r][c];
      put(Whole<T>().load(column));
    }
  }
}

/// Copies b to `to` with contiguous rows, padded to whole vectors.
template <Precision P = Precision::f32, typename T>
HWY_INLINE Matrix<const T> pack(const Matrix<const T>& b, T* to) {
  if (b.col_stride == 1) {
    copy_rows<P>(b.data, b.rows, b.cols, b.row_stride, to);
  } else {
    copy_transposed<P>(b.data, b.cols, b.rows, b.col_stride, to);
  }
  return matrix<const T>(to, b.rows, whole_vectors<T>(b.cols));
}
