// Softmax along one row, and the cross-entropy built on it.

template <typename T>
HWY_INLINE T largest(Index count, const T* x) {
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  Vector<T> top = splat(kLowest);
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
RowLoss cross_entropy(Index count, T* logits, Index label, T smoothing, T scale) {
  constexpr T kLowest = -std::numeric_limits<T>::infinity();
  Vector<T> sums = splat(T{0});
  Vector<T> tops = splat(kLowest);
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    const Vector<T> logit = io.load(logits + i);
    sums = hn::Add(sums, logit);
    tops = hn::Max(tops, io.valid_or(logit, kLowest));
  });
  const T top = hn::GetLane(hn::MaxOfLanes(Tag<T>(), tops));
  const double mean = static_cast<double>(lane_sum<T>(sums)) / static_cast<double>(count);
  const double chosen = logits[label];
  const T total = exponentiate(count, logits, top, logits);

  const Vector<T> factor = splat(scale / total);
  const Vector<T> spread = splat(-scale * smoothing / static_cast<T>(count));
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    io.store(hn::MulAdd(io.load(logits + i), factor, spread), logits + i);
  });
  logits[label] -= scale * (1 - smoothing);

  const double log_total = std::log(static_cast<double>(total));
  return {top - chosen + log_total, top - mean + log_total, chosen == top};
}
