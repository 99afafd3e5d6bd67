// The pieces of a softmax along one row.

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
