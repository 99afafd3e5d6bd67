// LayerNorm and RMSNorm of a residual sum. Each pass covers kNormRows rows, which stay in the first-level
// cache, and whose sums across lanes overlap in time.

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

template <typename T>
HWY_INLINE void inverse_deviations(Index rows, const T* variances, T* out) {
  for (Index r = 0; r < rows; ++r) out[r] = variances[r] + static_cast<T>(kNormEpsilon);
  const hn::CappedTag<T, kNormRows> tag;
  for (Index r = 0; r < kNormRows; r += static_cast<Index>(hn::Lanes(tag))) {
    hn::StoreU(hn::Div(hn::Set(tag, 1), hn::Sqrt(hn::LoadU(tag, out + r))), tag, out + r);
  }
}

template <typename T>
void norm(const Norm<T>& arguments, T* out) {
  const Norm<T> n = arguments;  // a copy, which no store can alias
  const Index cols = n.input.cols;
  const T per_column = 1 / static_cast<T>(cols);
  for (Index first = 0; first < n.input.rows; first += kNormRows) {
    const Index rows = std::min(kNormRows, n.input.rows - first);
    T* y = out + first * cols;
    T* means = n.means + first;
    const T* z = norm_input(n.input, first, rows, y);

    for (Index r = 0; r < rows; ++r) {
      Vector<T> total = splat(T{0});
      if (n.centred) {
        for_vectors<T>(cols, [&](auto io, Index c)
                                 DEEPNET_LAMBDA { total = hn::Add(total, io.load(z + r * cols + c)); });
      }
      means[r] = lane_sum<T>(total) * per_column;
    }
    for (Index r = 0; r < rows; ++r) {
      Vector<T> total = splat(T{0});
      for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
        const Vector<T> centred = io.valid_or(hn::Sub(io.load(z + r * cols + c), splat(means[r])), 0);
        total = hn::MulAdd(centred, centred, total);
      });
      const T variance = lane_sum<T>(total) * per_column;
      // An overflowed variance would scale the row to a finite 0, and hide that the model has diverged.
      n.variances[first + r] = std::isinf(variance) ? std::numeric_limits<T>::quiet_NaN() : variance;
    }
    T inverses[kNormRows] = {};
    inverse_deviations(rows, n.variances + first, inverses);
    for (Index r = 0; r < rows; ++r) {
      const Vector<T> mean = splat(means[r]);
      const Vector<T> inverse = splat(inverses[r]);
      for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
        const Vector<T> unit = hn::Mul(hn::Sub(io.load(z + r * cols + c), mean), inverse);
        const Vector<T> bias = n.bias != nullptr ? io.load(n.bias + c) : splat(T{0});
        io.store(hn::MulAdd(unit, io.load(n.gain + c), bias), y + r * cols + c);
      });
    }
  }
}

/// With u the normalised row and h = gain ∘ dy:  dz = (h − mean(h) − u·mean(h ∘ u)) / deviation.
template <typename T>
void norm_backward(const Norm<T>& arguments, const NormGradients<T>& gradients) {
  const Norm<T> n = arguments;
  const NormGradients<T> g = gradients;
  const Index cols = n.input.cols;
  const T per_column = 1 / static_cast<T>(cols);
  for (Index first = 0; first < n.input.rows; first += kNormRows) {
    const Index rows = std::min(kNormRows, n.input.rows - first);
    const T* dy = g.dy + first * cols;
    const T* z = norm_input(n.input, first, rows, g.scratch);
    T inverses[kNormRows] = {};
    inverse_deviations(rows, n.variances + first, inverses);

    T mean_h[kNormRows];
    T mean_hu[kNormRows];
    for (Index r = 0; r < rows; ++r) {
      const Vector<T> mean = splat(n.means[first + r]);
      const Vector<T> inverse = splat(inverses[r]);
      Vector<T> sum_h = splat(T{0});
      Vector<T> sum_hu = splat(T{0});
      for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
        const Vector<T> u = hn::Mul(hn::Sub(io.load(z + r * cols + c), mean), inverse);
        const Vector<T> h = hn::Mul(io.load(dy + r * cols + c), io.load(n.gain + c));
        io.store(u, g.scratch + r * cols + c);
        sum_h = hn::Add(sum_h, h);
        sum_hu = hn::MulAdd(h, u, sum_hu);
      });
      mean_h[r] = n.centred ? lane_sum<T>(sum_h) * per_column : 0;
      mean_hu[r] = lane_sum<T>(sum_hu) * per_column;
    }

    for_vectors<T>(cols, [&](auto io, Index c) DEEPNET_LAMBDA {
      const Vector<T> gain = io.load(n.gain + c);
      Vector<T> dgain = io.load(g.gain + c);
      Vector<T> dbias = splat(T{0});
      for (Index r = 0; r < rows; ++r) {
        const Vector<T> u = io.load(g.scratch + r * cols + c);
        const Vector<T> d = io.load(dy + r * cols + c);
        dgain = hn::MulAdd(d, u, dgain);
        dbias = hn::Add(d, dbias);
        const Vector<T> dz = hn::NegMulAdd(u, splat(mean_hu[r]), hn::MulSub(d, gain, splat(mean_h[r])));
        io.store(hn::Mul(dz, splat(inverses[r])), g.scratch + r * cols + c);
      }
      io.store(dgain, g.gain + c);
      if (g.bias != nullptr) io.store(hn::Add(io.load(g.bias + c), dbias), g.bias + c);
    });

    const auto send = [&](T* to, bool accumulate, T scale, Mask mask) DEEPNET_LAMBDA {
      to += first * cols;
      sum_rows<T>({rows, cols, g.scratch, scale, accumulate ? to : nullptr, 1, mask}, first, to);
    };
    send(g.branch, g.accumulate_branch, n.input.branch_scale, n.input.mask);
    if (g.skip != nullptr) send(g.skip, g.accumulate_skip, n.input.skip_scale, {});
  }
}
