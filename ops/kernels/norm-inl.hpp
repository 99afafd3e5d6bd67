// LayerNorm and RMSNorm of a residual sum. Each pass covers kNormRows rows, which stay in the first-level
// cache and whose sums overlap in time. A row's bits do not depend on the rows around it.

constexpr int kGroupRows = 4;

/// Calls visit(rows, first) for groups of kGroupRows rows, and then for single ones. `rows` is a constant.
template <typename Visit>
HWY_INLINE void for_row_groups(Index rows, const Visit& visit) {
  Index first = 0;
  for (; first + kGroupRows <= rows; first += kGroupRows) visit(kConstant<kGroupRows>, first);
  for (; first < rows; ++first) visit(kConstant<1>, first);
}

/// Calls body(access, r, c) for each vector of `Rows` rows, a column of vectors at a time.
template <typename T, int Rows, typename Width, typename Body>
HWY_INLINE void for_row_vectors(Width cols, const Body& body) {
  for_vectors<T>(cols, [&](auto io, Index c)
                           DEEPNET_LAMBDA { DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) body(io, r, c); });
}

/// The sum of a vector's blocks of 128 bits.
template <typename D>
HWY_INLINE auto sum_of_blocks([[maybe_unused]] D tag, hn::Vec<D> x) {
  if constexpr (hn::MaxLanes(D()) * sizeof(hn::TFromD<D>) <= 16) {
    return x;
  } else {
#if HWY_TARGET != HWY_SCALAR
    const hn::Half<D> half;
    return sum_of_blocks(half, hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)));
#endif
  }
}

/// A sum along each of `Rows` rows.
template <typename T, int Rows>
struct RowSums {
  Vector<T> lanes[kGroupRows];

  HWY_INLINE RowSums() { DEEPNET_UNROLL for (int r = 0; r < kGroupRows; ++r) lanes[r] = splat(T{0}); }
  HWY_INLINE void add(int r, Vector<T> x) { lanes[r] = hn::Add(lanes[r], x); }
  HWY_INLINE void add(int r, Vector<T> x, Vector<T> y) { lanes[r] = hn::MulAdd(x, y, lanes[r]); }

  /// The rows share their shuffles: each one that adds a vector's lanes also merges two vectors. A sum that
  /// has overflowed becomes NaN: as a variance it would scale its row to 0, and hide that the model has
  /// diverged.
  HWY_INLINE void write(T factor, T* out) const {
    constexpr int kCount = kBlockLanes<T>;
    const hn::CappedTag<T, kCount> block;
    DEEPNET_UNROLL for (int first = 0; first < Rows; first += kCount) {
      Vector<T> merged[kCount];
      DEEPNET_UNROLL for (int i = 0; i < kCount; ++i) merged[i] = lanes[first + i];
#if HWY_TARGET != HWY_SCALAR
      DEEPNET_UNROLL for (int half = kCount / 2; half > 0; half /= 2) {
        DEEPNET_UNROLL for (int i = 0; i < half; ++i) merged[i] =
            hn::Add(hn::InterleaveLower(Tag<T>(), merged[i], merged[i + half]),
                    hn::InterleaveUpper(Tag<T>(), merged[i], merged[i + half]));
      }
#endif
      auto sums = hn::Mul(sum_of_blocks(Tag<T>(), merged[0]), hn::Set(block, factor));
      sums = hn::MulAdd(sums, hn::Zero(block), sums);  // 0·∞ is NaN
      if constexpr (Rows == 1) {
        *out = hn::GetLane(sums);
      } else {
        hn::StoreU(sums, block, out + first);
      }
    }
  }
};

/// A norm's input, a vector at a time, in the kNormRows rows from `first`.
template <typename T, bool kDropout>
struct NormInput {
  HWY_INLINE NormInput(const Sum<T>& s, Index first)
      : rows(std::min(kNormRows, s.rows - first)),
        branch(s.branch + first * s.cols),
        skip(s.skip != nullptr ? s.skip + first * s.cols : branch),  // which saves a test in the loop
        skip_scale(s.skip != nullptr ? s.skip_scale : 0),
        kept(kDropout ? s.branch_scale / (1 - static_cast<T>(s.mask.rate)) : s.branch_scale),
        threshold(s.mask.threshold()) {
    for (Index r = 0; kDropout && r < rows; ++r) seeds[r] = s.mask.row_seed(first + r);
  }

  /// What the branch is multiplied by.
  HWY_INLINE Vector<T> factor(Index row, Index col) const {
    return kDropout ? dropout_factors<T>(seeds[row], col, splat(threshold), splat(kept)) : splat(kept);
  }
  template <typename Access>
  HWY_INLINE Vector<T> at(Access io, Index i, Vector<T> factor) const {
    return hn::MulAdd(io.load(skip + i), splat(skip_scale), hn::Mul(io.load(branch + i), factor));
  }

  Index rows;
  const T *branch, *skip;
  T skip_scale, kept, threshold;
  std::uint32_t seeds[kDropout ? kNormRows : 1];
};

template <int Rows, typename T>
HWY_INLINE void inverse_deviations(const T* variances, double epsilon, T* out) {
  const hn::CappedTag<T, std::min(Rows, kBlockLanes<T>)> tag;
  for (int r = 0; r < Rows; r += static_cast<int>(hn::Lanes(tag))) {
    const auto padded = hn::Add(hn::LoadU(tag, variances + r), hn::Set(tag, static_cast<T>(epsilon)));
    hn::StoreU(hn::Div(hn::Set(tag, 1), hn::Sqrt(padded)), tag, out + r);
  }
}

template <typename T, bool kDropout, typename Width>
HWY_NOINLINE void norm_rows(const Norm<T> n, Width cols, T* out) {
  const T per_column = 1 / static_cast<T>(cols);
  for (Index first = 0; first < n.input.rows; first += kNormRows) {
    const NormInput<T, kDropout> input(n.input, first);
    T* y = out + first * cols;
    T* means = n.means + first;
    T* variances = n.variances + first;
    T inverses[kNormRows];
    for_row_groups(input.rows, [&](auto rows, Index row) DEEPNET_LAMBDA {
      constexpr int kRows = decltype(rows)::value;
      RowSums<T, kRows> sums;
      for_row_vectors<T, kRows>(cols, [&](auto io, int r, Index c) DEEPNET_LAMBDA {
        const Vector<T> z = input.at(io, (row + r) * cols + c, input.factor(row + r, c));
        io.store(z, y + (row + r) * cols + c);
        sums.add(r, z);
      });
      if (!n.centred) sums = {};
      sums.write(per_column, means + row);
    });
    for_row_groups(input.rows, [&](auto rows, Index row) DEEPNET_LAMBDA {
      constexpr int kRows = decltype(rows)::value;
      RowSums<T, kRows> squares;
      for_row_vectors<T, kRows>(cols, [&](auto io, int r, Index c) DEEPNET_LAMBDA {
        const Vector<T> centred =
            io.valid_or(hn::Sub(io.load(y + (row + r) * cols + c), splat(means[row + r])), 0);
        squares.add(r, centred, centred);
      });
      squares.write(per_column, variances + row);
      inverse_deviations<kRows>(variances + row, n.epsilon, inverses + row);
    });
    for_row_groups(input.rows, [&](auto rows, Index row) DEEPNET_LAMBDA {
      constexpr int kRows = decltype(rows)::value;
      Vector<T> mean[kRows], inverse[kRows];
      DEEPNET_UNROLL for (int r = 0; r < kRows; ++r) mean[r] = splat(means[row + r]),
                                                     inverse[r] = splat(inverses[row + r]);
      for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
        const Vector<T> gain = io.load(n.gain + c);
        const Vector<T> bias = n.bias != nullptr ? io.load(n.bias + c) : splat(T{0});
        DEEPNET_UNROLL for (int r = 0; r < kRows; ++r) {
          T* at = y + (row + r) * cols + c;
          io.store(hn::MulAdd(hn::Mul(hn::Sub(io.load(at), mean[r]), inverse[r]), gain, bias), at);
        }
      });
    });
  }
}

template <typename T>
void norm(const Norm<T>& n, T* out) {
  if (n.input.mask.rate > 0) return norm_rows<T, true>(n, n.input.cols, out);
  with_constant<T, 16, 32>(n.input.cols,
                           [&](auto cols) DEEPNET_LAMBDA { norm_rows<T, false>(n, cols, out); });
}

/// With u the normalised row and h = gain ∘ dy:  dz = (h − mean(h) − u·mean(h ∘ u)) / deviation.
template <typename T, bool kDropout, typename Width>
HWY_NOINLINE void norm_rows_backward(const Norm<T> n, Width cols, const NormGradients<T> g) {
  const Whole<T> whole;
  const T per_column = 1 / static_cast<T>(cols);
  // These two start at zero, so that they are exact enough whatever they are added to.
  T* dgain = g.scratch;
  T* dbias = dgain + whole_vectors<T>(cols);
  T* units = dbias + whole_vectors<T>(cols);
  T* factors = units + kNormRows * cols;
  for (T* at = dgain; at < units; at += kLanes<T>) whole.store(splat(T{0}), at);

  for (Index first = 0; first < n.input.rows; first += kNormRows) {
    const NormInput<T, kDropout> input(n.input, first);
    const T* dy = g.dy + first * cols;
    const T* means = n.means + first;
    T inverses[kNormRows], mean_h[kNormRows], mean_hu[kNormRows];
    for_row_groups(input.rows, [&](auto rows, Index row) DEEPNET_LAMBDA {
      inverse_deviations<decltype(rows)::value>(n.variances + first + row, n.epsilon, inverses + row);
    });
    for_row_groups(input.rows, [&](auto rows, Index row) DEEPNET_LAMBDA {
      constexpr int kRows = decltype(rows)::value;
      RowSums<T, kRows> sum_h, sum_hu;
      for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
        const Vector<T> gain = io.load(n.gain + c);
        Vector<T> sum_du = whole.load(dgain + c);
        Vector<T> sum_d = whole.load(dbias + c);
        DEEPNET_UNROLL for (int r = 0; r < kRows; ++r) {
          const Index i = (row + r) * cols + c;
          const Vector<T> factor = input.factor(row + r, c);
          if constexpr (kDropout) io.store(factor, factors + i);
          const Vector<T> u =
              hn::Mul(hn::Sub(input.at(io, i, factor), splat(means[row + r])), splat(inverses[row + r]));
          io.store(u, units + i);
          const Vector<T> d = io.load(dy + i);
          const Vector<T> du = hn::Mul(d, u);
          sum_d = hn::Add(sum_d, d), sum_du = hn::Add(sum_du, du);
          sum_h.add(r, d, gain), sum_hu.add(r, du, gain);
        }
        whole.store(sum_du, dgain + c);
        whole.store(sum_d, dbias + c);
      });
      if (!n.centred) sum_h = {};
      sum_h.write(per_column, mean_h + row);
      sum_hu.write(per_column, mean_hu + row);
    });

    T* dbranch = g.branch + first * cols;
    T* dskip = g.skip != nullptr ? g.skip + first * cols : nullptr;
    const auto send_rows = [&](bool to_skip, bool adds_to_branch, bool adds_to_skip) DEEPNET_LAMBDA {
      for (Index row = 0, start = 0; row < input.rows; ++row, start += cols) {
        const Vector<T> h_mean = splat(mean_h[row]), hu_mean = splat(mean_hu[row]),
                        inverse = splat(inverses[row]);
        for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
          const Index i = start + c;
          const Vector<T> centred_h = hn::MulSub(io.load(dy + i), io.load(n.gain + c), h_mean);
          const Vector<T> dz =
              flushed<T>(hn::Mul(hn::NegMulAdd(io.load(units + i), hu_mean, centred_h), inverse));
          const auto send = [&](T* to, Vector<T> factor, bool adds) DEEPNET_LAMBDA {
            io.store(adds ? hn::MulAdd(dz, factor, io.load(to)) : hn::Mul(dz, factor), to);
          };
          send(dbranch + i, kDropout ? io.load(factors + i) : splat(input.kept), adds_to_branch);
          if (to_skip) send(dskip + i, splat(input.skip_scale), adds_to_skip);
        });
      }
    };
    if (dskip != nullptr && !g.accumulate_branch && !g.accumulate_skip) {
      send_rows(true, false, false);  // Post-Norm's case, with no tests in its loop
    } else {
      send_rows(dskip != nullptr, g.accumulate_branch, g.accumulate_skip);
    }
  }
  for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
    io.store(hn::Add(io.load(g.gain + c), whole.load(dgain + c)), g.gain + c);
    if (g.bias != nullptr) io.store(hn::Add(io.load(g.bias + c), whole.load(dbias + c)), g.bias + c);
  });
}

template <typename T>
void norm_backward(const Norm<T>& n, const NormGradients<T>& g) {
  if (n.input.mask.rate > 0) return norm_rows_backward<T, true>(n, n.input.cols, g);
  with_constant<T, 16, 32>(n.input.cols,
                           [&](auto cols) DEEPNET_LAMBDA { norm_rows_backward<T, false>(n, cols, g); });
}

template <typename T>
void row_squares(const Matrix<const T> x, T* out) {
  for_row_groups(x.rows, [&](auto rows, Index row) DEEPNET_LAMBDA {
    constexpr int kRows = decltype(rows)::value;
    RowSums<T, kRows> squares;
    for_row_vectors<T, kRows>(x.cols, [&](auto io, int r, Index c) DEEPNET_LAMBDA {
      const Vector<T> term = io.load(x.data + (row + r) * x.row_stride + c);
      squares.add(r, term, term);
    });
    squares.write(1, out + row);
  });
}
