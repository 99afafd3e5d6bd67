// The pieces of a softmax along one row, and one down the rows with a column in each lane.

template <typename T>
HWY_INLINE T largest(Index count, const T* x) {
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  constexpr int kChains = 4;  // independent ones hide the latency
  Vector<T> tops[kChains] = {splat(kLowest), splat(kLowest), splat(kLowest), splat(kLowest)};
  for (; count >= kChains * kLanes<T>; count -= kChains * kLanes<T>, x += kChains * kLanes<T>) {
    DEEPNET_UNROLL for (int i = 0; i < kChains; ++i) tops[i] =
        hn::Max(tops[i], Whole<T>().load(x + i * kLanes<T>));
  }
  Vector<T> top = hn::Max(hn::Max(tops[0], tops[1]), hn::Max(tops[2], tops[3]));
  for_vectors<T>(count, [&](auto io, Index i)
                            DEEPNET_LAMBDA { top = hn::Max(top, io.valid_or(io.load(x + i), kLowest)); });
  return hn::GetLane(hn::MaxOfLanes(Tag<T>(), top));
}

/// Returns Σ exp(x − top), and stores the terms unless `out` is null.
template <typename T>
HWY_INLINE T exponentiate(Index count, const T* x, T top, T* out) {
  Vector<T> total = splat(T{0});
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    const Vector<T> term = exp_keeping_nan<T>(io.valid_or(hn::Sub(io.load(x + i), splat(top)), 0));
    if (out != nullptr) io.store(term, out + i);
    total = hn::Add(total, io.valid_or(term, 0));
  });
  return lane_sum<T>(total);
}

template <typename T>
T log_sum_exp(Index count, const T* x) {
  const T top = largest(count, x);
  return top + std::log(exponentiate<T>(count, x, top, nullptr));
}

template <typename T>
LogitSums exponentiate_logits(Index count, T* x) {
  Vector<T> sums = splat(T{0});
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA { sums = hn::Add(sums, io.load(x + i)); });
  const T logits = lane_sum<T>(sums);
  const T top = std::isnan(logits) ? logits : largest(count, x);  // Max would lose a NaN
  return {top, logits, exponentiate(count, x, top, x)};
}

template <typename T>
void scale_and_shift(Index count, T* x, T factor, T shift) {
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    io.store(hn::MulAdd(io.load(x + i), splat(factor), splat(shift)), x + i);
  });
}

/// x ← softmax(scale·x) down `rows` vectors, `stride` apart.
template <typename T>
HWY_INLINE void softmax_down(T* x, Index rows, Index stride, T scale) {
  const Whole<T> io;
  Vector<T> top = splat(-std::numeric_limits<T>::infinity());
  for (Index r = 0; r < rows; ++r) top = hn::Max(top, io.load(x + r * stride));
  Vector<T> total = splat(T{0});
  for (Index r = 0; r < rows; ++r) {
    const Vector<T> term = exp_keeping_nan<T>(hn::Mul(hn::Sub(io.load(x + r * stride), top), splat(scale)));
    io.store(term, x + r * stride);
    total = hn::Add(total, term);
  }
  const Vector<T> inverse = hn::Div(splat(T{1}), total);
  for (Index r = 0; r < rows; ++r) io.store(hn::Mul(io.load(x + r * stride), inverse), x + r * stride);
}

/// d ← scale·p ∘ (d − Σ p ∘ d), where p is what softmax_down gave.
template <typename T>
HWY_INLINE void back_through_softmax(const T* p, T* d, Index rows, Index stride, T scale) {
  const Whole<T> io;
  Vector<T> mean = splat(T{0});
  for (Index i = 0; i < rows * stride; i += stride) mean = hn::MulAdd(io.load(p + i), io.load(d + i), mean);
  for (Index i = 0; i < rows * stride; i += stride) {
    const Vector<T> weight = hn::Mul(io.load(p + i), splat(scale));
    io.store(flushed<T>(hn::Mul(weight, hn::Sub(io.load(d + i), mean))), d + i);
  }
}
