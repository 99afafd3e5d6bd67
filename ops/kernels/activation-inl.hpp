// ReLU's gradient, and the exact GELU x·Φ(x) with its gradient.

template <typename T>
void relu_backward(Index count, const T* y, const T* dy, T* out) {
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    io.store(hn::IfThenZeroElse(hn::Le(io.load(y + i), splat(T{0})), io.load(dy + i)), out + i);
  });
}

/// The standard normal density φ(x).
template <typename T>
HWY_INLINE Vector<T> normal_density(Vector<T> x) {
  const T peak = std::numbers::inv_sqrtpi_v<T> / std::numbers::sqrt2_v<T>;
  return hn::Mul(splat(peak), exp_keeping_nan<T>(hn::Mul(hn::Mul(x, x), splat(T{-0.5}))));
}

/// Φ(x). For float, Abramowitz and Stegun 26.2.17, whose error of 7.5e-8 is float's own.
template <typename T>
HWY_INLINE Vector<T> normal_distribution(Vector<T> x) {
  if constexpr (std::is_same_v<T, double>) {
    T lanes[kLanes<T>];
    Whole<T>().store(x, lanes);
    for (T& lane : lanes) lane = std::erfc(-lane / std::numbers::sqrt2) / 2;
    return Whole<T>().load(lanes);
  } else {
    const Vector<T> t = hn::Div(splat(1.0F), hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1.0F)));
    Vector<T> series = splat(1.330274429F);
    for (const float term : {-1.821255978F, 1.781477937F, -0.356563782F, 0.319381530F, 0.0F}) {
      series = hn::MulAdd(series, t, splat(term));
    }
    const Vector<T> tail = hn::Mul(normal_density<T>(x), series);
    return hn::IfThenElse(hn::Lt(x, splat(0.0F)), tail, hn::Sub(splat(1.0F), tail));
  }
}

template <typename T>
void gelu(Index count, const T* x, T* out) {
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    const Vector<T> input = io.load(x + i);
    io.store(hn::Mul(input, normal_distribution<T>(input)), out + i);
  });
}

template <typename T>
void gelu_backward(Index count, const T* x, const T* dy, T* out) {
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    const Vector<T> input = io.load(x + i);
    const Vector<T> slope = hn::MulAdd(input, normal_density<T>(input), normal_distribution<T>(input));
    io.store(hn::Mul(slope, io.load(dy + i)), out + i);
  });
}
