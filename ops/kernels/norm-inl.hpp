// LayerNorm and RMSNorm of a residual sum. Each pass covers several rows side by side, which stay in the
// first-level cache, and whose sums overlap in time. A row's bits do not depend on the rows around it.

/// Calls visit(rows, first) for groups of kNormRows rows, and then for single ones. `rows` is a constant.
template <typename Visit>
HWY_INLINE void for_row_groups(Index rows, const Visit& visit) {
  Index first = 0;
  for (; first + kNormRows <= rows; first += kNormRows)
    visit(std::integral_constant<int, kNormRows>(), first);
  for (; first < rows; ++first) visit(std::integral_constant<int, 1>(), first);
}

/// Calls body(access, r, c) for each vector of `Rows` rows, a column of vectors at a time.
template <typename T, int Rows, typename Body>
HWY_INLINE void for_row_vectors(Index cols, const Body& body) {
  for_vectors<T>(cols, [&](auto io, Index c)
                           DEEPNET_LAMBDA { DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) body(io, r, c); });
}

/// A sum along each of `Rows` rows.
template <typename T, int Rows>
struct RowSums {
  Vector<T> lanes[Rows];

  HWY_INLINE RowSums() { DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) lanes[r] = splat(T{0}); }
  HWY_INLINE void add(int r, Vector<T> x) { lanes[r] = hn::Add(lanes[r], x); }
  HWY_INLINE void add(int r, Vector<T> x, Vector<T> y) { lanes[r] = hn::MulAdd(x, y, lanes[r]); }
  HWY_INLINE void write(T factor, T* out) const {
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) out[r] = lane_sum<T>(lanes[r]) * factor;
  }
};

/// Some rows of the norm's input: in place if it is a plain tensor, else formed in `buffer`.
template <typename T>
HWY_INLINE const T* norm_input(Sum<T> s, Index first, Index rows, T* buffer) {
  s.rows = rows;
  s.branch += first * s.cols;
  if (s.skip == nullptr && s.branch_scale == 1 && s.mask.rate == 0) return s.branch;
  if (s.skip != nullptr) s.skip += first * s.cols;
  sum_rows(s, first, buffer);
  return buffer;
}

template <int Rows, typename T>
HWY_INLINE void inverse_deviations(const T* variances, double epsilon, T* out) {
  const hn::CappedTag<T, Rows> tag;
  for (int r = 0; r < Rows; r += static_cast<int>(hn::Lanes(tag))) {
    const auto padded = hn::Add(hn::LoadU(tag, variances + r), hn::Set(tag, static_cast<T>(epsilon)));
    hn::StoreU(hn::Div(hn::Set(tag, 1), hn::Sqrt(padded)), tag, out + r);
  }
}

/// Fetches the same place in the next group of rows.
template <typename T>
HWY_INLINE void fetch_later(const T* x, Index cols) {
  fetch(x, kNormRows * cols);
}

template <typename T>
void norm(const Norm<T>& arguments, T* out) {
  const Norm<T> n = arguments;  // a copy, which no store can alias
  const Index cols = n.input.cols;
  const T per_column = 1 / static_cast<T>(cols);
  const T* skip = n.input.skip != nullptr ? n.input.skip : n.input.branch;
  for_row_groups(n.input.rows, [&](auto rows, Index first) DEEPNET_LAMBDA {
    constexpr int kRows = decltype(rows)::value;
    T* y = out + first * cols;
    const T* z = norm_input(n.input, first, kRows, y);

    T means[kRows] = {};
    if (n.centred) {
      RowSums<T, kRows> sums;
      for_row_vectors<T, kRows>(
          cols, [&](auto io, int r, Index c) DEEPNET_LAMBDA { sums.add(r, io.load(z + r * cols + c)); });
      sums.write(per_column, means);
    }
    RowSums<T, kRows> squares;
    for_row_vectors<T, kRows>(cols, [&](auto io, int r, Index c) DEEPNET_LAMBDA {
      fetch_later(n.input.branch + (first + r) * cols + c, cols);
      fetch_later(skip + (first + r) * cols + c, cols);
      const Vector<T> centred = io.valid_or(hn::Sub(io.load(z + r * cols + c), splat(means[r])), 0);
      squares.add(r, centred, centred);
    });
    T variances[kRows];
    squares.write(per_column, variances);
    // An overflowed variance would scale the row to a finite 0, and hide that the model has diverged.
    for (T& variance : variances) variance += 0 * variance;  // 0·∞ is NaN
    T inverses[kRows];
    inverse_deviations<kRows>(variances, n.epsilon, inverses);
    std::copy_n(means, kRows, n.means + first);
    std::copy_n(variances, kRows, n.variances + first);

    for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      const Vector<T> gain = io.load(n.gain + c);
      const Vector<T> bias = n.bias != nullptr ? io.load(n.bias + c) : splat(T{0});
      DEEPNET_UNROLL for (int r = 0; r < kRows; ++r) {
        fetch_later(y + r * cols + c, cols);
        const Vector<T> unit =
            hn::Mul(hn::Sub(io.load(z + r * cols + c), splat(means[r])), splat(inverses[r]));
        io.store(hn::MulAdd(unit, gain, bias), y + r * cols + c);
      }
    });
  });
}

/// With u the normalised row and h = gain ∘ dy:  dz = (h − mean(h) − u·mean(h ∘ u)) / deviation.
template <typename T>
void norm_backward(const Norm<T>& arguments, const NormGradients<T>& gradients) {
  const Norm<T> n = arguments;
  const NormGradients<T> g = gradients;
  const Index cols = n.input.cols;
  const T per_column = 1 / static_cast<T>(cols);
  const T* skip = n.input.skip != nullptr ? n.input.skip : n.input.branch;
  for_row_groups(n.input.rows, [&](auto rows, Index first) DEEPNET_LAMBDA {
    constexpr int kRows = decltype(rows)::value;
    const T* dy = g.dy + first * cols;
    const T* z = norm_input(n.input, first, kRows, g.scratch);
    T inverses[kRows];
    inverse_deviations<kRows>(n.variances + first, n.epsilon, inverses);
    const auto unit = [&](auto io, int r, Index c) DEEPNET_LAMBDA {
      return hn::Mul(hn::Sub(io.load(z + r * cols + c), splat(n.means[first + r])), splat(inverses[r]));
    };

    RowSums<T, kRows> sum_h;
    RowSums<T, kRows> sum_hu;
    for_row_vectors<T, kRows>(cols, [&](auto io, int r, Index c) DEEPNET_LAMBDA {
      fetch_later(n.input.branch + (first + r) * cols + c, cols);
      fetch_later(skip + (first + r) * cols + c, cols);
      const Vector<T> h = hn::Mul(io.load(dy + r * cols + c), io.load(n.gain + c));
      sum_h.add(r, h);
      sum_hu.add(r, h, unit(io, r, c));
    });
    T mean_h[kRows] = {};
    T mean_hu[kRows];
    if (n.centred) sum_h.write(per_column, mean_h);
    sum_hu.write(per_column, mean_hu);

    for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      const Vector<T> gain = io.load(n.gain + c);
      Vector<T> dgain = io.load(g.gain + c);
      Vector<T> dbias = splat(T{0});
      DEEPNET_UNROLL for (int r = 0; r < kRows; ++r) {
        fetch_later(dy + r * cols + c, cols);
        const Vector<T> u = unit(io, r, c);
        const Vector<T> d = io.load(dy + r * cols + c);
        dgain = hn::MulAdd(d, u, dgain);
        dbias = hn::Add(d, dbias);
        const Vector<T> dz = hn::NegMulAdd(u, splat(mean_hu[r]), hn::MulSub(d, gain, splat(mean_h[r])));
        io.store(flushed<T>(hn::Mul(dz, splat(inverses[r]))), g.scratch + r * cols + c);
      }
      io.store(dgain, g.gain + c);
      if (g.bias != nullptr) io.store(hn::Add(io.load(g.bias + c), dbias), g.bias + c);
    });

    const auto send = [&](T* to, bool accumulate, T scale, Mask mask) DEEPNET_LAMBDA {
      to += first * cols;
      sum_rows<T>({kRows, cols, g.scratch, scale, accumulate ? to : nullptr, 1, mask}, first, to);
    };
    send(g.branch, g.accumulate_branch, n.input.branch_scale, n.input.mask);
    if (g.skip != nullptr) send(g.skip, g.accumulate_skip, n.input.skip_scale, {});
  });
}
