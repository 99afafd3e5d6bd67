// Scaled sums with dropout, and sums and scalings by column.

/// `kept` in the lanes from column `col` that survive dropout, and 0 in the others. See Mask::hash.
template <typename T>
HWY_INLINE Vector<T> dropout_factors(std::uint32_t row_seed, Index col, Vector<T> threshold, Vector<T> kept) {
  const hn::Rebind<std::uint32_t, Tag<T>> words;
  auto x = hn::Add(hn::Mul(hn::Iota(words, 0), hn::Set(words, Mask::kColumnStep)),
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

/// `rows` rows of a sum, whose skip and branch already point at row `first_row` of the mask.
template <typename T>
HWY_INLINE void sum_rows(const Sum<T> s, Index first_row, T* out) {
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
    const std::uint32_t seed = s.mask.row_seed(first_row + r);
    for_vectors<T>(s.cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      write(io, r * s.cols + c, dropout_factors<T>(seed, c, threshold, kept));
    });
  }
}

template <typename T>
void sum(const Sum<T>& s, T* out) {
  sum_rows(s, 0, out);
}

template <typename T>
void add_column_sums(const Matrix<const T> x, const T* y, T* out) {
  constexpr int kChains = 4;  // independent sums hide the adder's latency
  for_vectors<T>(x.cols, [&](auto io, Index c) DEEPNET_LAMBDA {
    const auto plus_row = [&](Vector<T> sum, Index r) DEEPNET_LAMBDA {
      const Index at = r * x.row_stride + c;
      return y != nullptr ? hn::MulAdd(io.load(x.data + at), io.load(y + at), sum)
                          : hn::Add(io.load(x.data + at), sum);
    };
    Vector<T> sums[kChains] = {io.load(out + c), splat(T{0}), splat(T{0}), splat(T{0})};
    Index r = 0;
    for (; r + kChains <= x.rows; r += kChains) {
      DEEPNET_UNROLL for (int i = 0; i < kChains; ++i) sums[i] = plus_row(sums[i], r + i);
    }
    for (; r < x.rows; ++r) sums[0] = plus_row(sums[0], r);
    io.store(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), out + c);
  });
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
