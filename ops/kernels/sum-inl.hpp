// Scaled sums with dropout, and sums and scalings by column.

/// `kept` in the lanes from column `col` that survive dropout, and 0 in the others. See Mask::hash.
template <typename T>
HWY_INLINE Vector<T> dropout_factors(std::uint32_t row_seed, Index col, Vector<T> threshold, Vector<T> kept) {
  const hn::Rebind<std::uint32_t, Tag<T>> words;
  auto x = hn::Add(hn::Mul(lane_numbers(words), hn::Set(words, Mask::kColumnStep)),
                   hn::Set(words, row_seed + static_cast<std::uint32_t>(col) * Mask::kColumnStep));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(words, Mask::kMix1));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(words, Mask::kMix2));
  x = hn::Xor(x, hn::ShiftRight<16>(x));
  const auto draw = hn::BitCast(hn::Rebind<std::int32_t, Tag<T>>(), hn::ShiftRight<8>(x));
  if constexpr (std::is_same_v<T, float>) {
    return hn::IfThenZeroElse(hn::Lt(hn::ConvertTo(Tag<T>(), draw), threshold), kept);
  } else {
    return hn::IfThenZeroElse(hn::Lt(hn::PromoteTo(Tag<T>(), draw), threshold), kept);
  }
}

template <typename T>
void sum(const Sum<T>& arguments, T* out) {
  const Sum<T> s = arguments;  // a copy, which no store can alias
  const Vector<T> skip_scale = splat(s.skip_scale);
  const auto write = [&](auto io, Index i, Vector<T> factor) DEEPNET_LAMBDA {
    const Vector<T> branch = hn::Mul(io.load(s.branch + i), factor);
    io.store(s.skip != nullptr ? hn::MulAdd(io.load(s.skip + i), skip_scale, branch) : branch, out + i);
  };
  const Vector<T> kept = splat(s.branch_scale / (1 - static_cast<T>(s.mask.rate)));
  if (s.mask.rate == 0) {
    for_vectors<T>(s.rows * s.cols, [&](auto io, Index i) DEEPNET_LAMBDA { write(io, i, kept); });
    return;
  }
  const Vector<T> threshold = splat<T>(s.mask.threshold());
  for (Index r = 0; r < s.rows; ++r) {
    const std::uint32_t seed = s.mask.row_seed(r);
    for_vectors<T>(s.cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      write(io, r * s.cols + c, dropout_factors<T>(seed, c, threshold, kept));
    });
  }
}

template <typename T>
void add_column_sums(const Matrix<const T>& x, const T* y, T* out) {
  // Independent sums hide the adder's latency: of several vectors side by side, or else of several rows.
  const auto add = [&](auto io, auto rows, auto vectors, Index c) DEEPNET_LAMBDA {
    constexpr int kRows = decltype(rows)::value;
    constexpr int kVectors = decltype(vectors)::value;
    Vector<T> sums[kRows][kVectors];
    DEEPNET_UNROLL for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = splat(T{0});
    const auto add_row = [&](Vector<T>* to, Index r) DEEPNET_LAMBDA {
      DEEPNET_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Index at = r * x.row_stride + c + v * kLanes<T>;
        to[v] = y != nullptr ? hn::MulAdd(io.load(x.data + at), io.load(y + at), to[v])
                             : hn::Add(io.load(x.data + at), to[v]);
      }
    };
    Index r = 0;
    for (; r + kRows <= x.rows; r += kRows) {
      DEEPNET_UNROLL for (int i = 0; i < kRows; ++i) add_row(sums[i], r + i);
    }
    for (; r < x.rows; ++r) add_row(sums[0], r);
    DEEPNET_UNROLL for (int v = 0; v < kVectors; ++v) {
      DEEPNET_UNROLL for (int i = 1; i < kRows; ++i) sums[0][v] = hn::Add(sums[0][v], sums[i][v]);
      io.store(hn::Add(io.load(out + c + v * kLanes<T>), sums[0][v]), out + c + v * kLanes<T>);
    }
  };
  Index c = 0;
  for (; c + 8 * kLanes<T> <= x.cols; c += 8 * kLanes<T>) add(Whole<T>(), kConstant<1>, kConstant<8>, c);
  for (; c + 2 * kLanes<T> <= x.cols; c += 2 * kLanes<T>) add(Whole<T>(), kConstant<4>, kConstant<2>, c);
  for_vectors<T>(x.cols - c,
                 [&](auto io, Index i) DEEPNET_LAMBDA { add(io, kConstant<4>, kConstant<1>, c + i); });
}

template <typename T>
void scale_columns(const Matrix<const T> x, const T* factors, T* out, bool accumulate) {
  for (Index r = 0; r < x.rows; ++r) {
    for_vectors<T>(x.cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      T* to = out + r * x.cols + c;
      io.store(hn::MulAdd(io.load(&x(r, c)), io.load(factors + c), accumulate ? io.load(to) : splat(T{0})),
               to);
    });
  }
}

template <typename T>
double dot(Index count, const T* x, const T* y) {
  const Whole<T> whole;
  WideSum<T> even;
  WideSum<T> odd;  // two chains of additions in flight
  for (; count >= 2 * kLanes<T>; count -= 2 * kLanes<T>, x += 2 * kLanes<T>, y += 2 * kLanes<T>) {
    const Vector<T> first = whole.load(x);
    const Vector<T> second = whole.load(x + kLanes<T>);
    if (x == y) {  // a sum of squares widens each vector once
      even.add(first, first);
      odd.add(second, second);
    } else {
      even.add(first, whole.load(y));
      odd.add(second, whole.load(y + kLanes<T>));
    }
  }
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA { even.add(io.load(x + i), io.load(y + i)); });
  return even.total() + odd.total();
}

template <typename T>
double squares(Index count, const T* x) {
  if constexpr (HWY_ARCH_WASM) return dot(count, x, x);  // which never squares into subnormal numbers
  constexpr int kChains = 8;
  constexpr Index kStep = kChains * kLanes<T>;
  double total = 0;
  // A lane adds only 32 squares before they go on in double.
  for (Index first = 0; first < count; first += 32 * kStep) {
    const Index last = std::min(count, first + 32 * kStep);
    Vector<T> sums[kChains];
    DEEPNET_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = splat(T{0});
    const auto add = [&](Vector<T> term, Vector<T>& sum)
                         DEEPNET_LAMBDA { sum = hn::MulAdd(term, term, sum); };
    Index at = first;
    for (; at + kStep <= last; at += kStep) {
      DEEPNET_UNROLL for (int i = 0; i < kChains; ++i) add(Whole<T>().load(x + at + i * kLanes<T>), sums[i]);
    }
    for_vectors<T>(last - at, [&](auto io, Index i) DEEPNET_LAMBDA { add(io.load(x + at + i), sums[0]); });
    DEEPNET_UNROLL for (int i = kChains - 1; i > 0; --i) sums[(i - 1) / 2] =
        hn::Add(sums[(i - 1) / 2], sums[i]);
    total += lane_sum<T>(sums[0]);
  }
  return total;
}

template <typename T>
double squared_sum_of_rows(const Matrix<const T>& x, const T* factors) {
  WideSum<T> total;
  for_vectors<T>(x.cols, [&](auto io, Index c) DEEPNET_LAMBDA {
    Vector<T> sum = splat(T{0});
    for (Index r = 0; r < x.rows; ++r)
      sum = hn::MulAdd(splat(factors[r]), io.load(x.data + r * x.row_stride + c), sum);
    sum = io.valid_or(sum, 0);
    total.add(sum, sum);
  });
  return total.total();
}
