// ReLU's gradient; and the exact GELU x·Φ(x), its tanh form and SwiGLU, with their gradients.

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

/// 1 / x. AVX-512 divides slowly, and its estimate of 14 bits needs only one Newton step.
template <typename T>
HWY_INLINE Vector<T> reciprocal(Vector<T> x) {
  if constexpr (std::is_same_v<T, float> && HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) {
    const Vector<T> estimate = hn::ApproximateReciprocal(x);
    return hn::MulAdd(estimate, hn::NegMulAdd(estimate, x, splat(T{1})), estimate);
  } else {
    return hn::Div(splat(T{1}), x);
  }
}

/// σ(z) = 1 / (1 + e⁻ᶻ), from an exponential that cannot overflow.
template <typename T>
HWY_INLINE Vector<T> logistic(Vector<T> z) {
  const Vector<T> small = exp_keeping_nan<T>(hn::Neg(hn::Abs(z)));
  const Vector<T> one = splat(T{1});
  return hn::Mul(hn::IfThenElse(hn::Lt(z, splat(T{0})), small, one), reciprocal<T>(hn::Add(one, small)));
}

/// The slope of x·σ(z), given σ(z) and x·dz/dx.
template <typename T>
HWY_INLINE Vector<T> gated_slope(Vector<T> gate, Vector<T> x_dz) {
  return hn::MulAdd(hn::NegMulAdd(gate, gate, gate), x_dz, gate);
}

/// 2√(2/π)·(x + weight·0.044715x³): with a weight of 1 the z of x·σ(z), and with 3 its x·dz/dx.
template <typename T>
HWY_INLINE Vector<T> gelu_cubic(Vector<T> x, T weight) {
  const T linear = 2 * std::numbers::sqrt2_v<T> * std::numbers::inv_sqrtpi_v<T>;
  return hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(linear * weight * T{0.044715}), splat(linear)));
}

template <typename T>
void gelu_tanh(Index count, const T* x, T* out) {
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    const Vector<T> input = io.load(x + i);
    io.store(hn::Mul(input, logistic<T>(gelu_cubic<T>(input, 1))), out + i);
  });
}

template <typename T>
void gelu_tanh_backward(Index count, const T* x, const T* dy, T* out) {
  for_vectors<T>(count, [&](auto io, Index i) DEEPNET_LAMBDA {
    const Vector<T> input = io.load(x + i);
    const Vector<T> slope = gated_slope<T>(logistic<T>(gelu_cubic<T>(input, 1)), gelu_cubic<T>(input, 3));
    io.store(hn::Mul(slope, io.load(dy + i)), out + i);
  });
}

/// In a deep model neither the result's memory nor backward's x is in cache, so they are fetched this far on.
inline constexpr Index kAhead = 512;

template <typename T>
void swiglu(const Matrix<const T> x, T* out) {
  const Index n = x.cols / 2;
  for (Index r = 0; r < x.rows; ++r) {
    for_vectors<T>(n, [&](auto io, Index c) DEEPNET_LAMBDA {
      fetch(out, r * n + c + kAhead);
      const Vector<T> g = io.load(&x(r, c));
      io.store(hn::Mul(hn::Mul(g, io.load(&x(r, n + c))), logistic<T>(g)), out + r * n + c);
    });
  }
}

template <typename T>
void swiglu_backward(const Matrix<const T> x, const T* dy, T* out) {
  const Index n = x.cols / 2;
  for (Index r = 0; r < x.rows; ++r) {
    for_vectors<T>(n, [&](auto io, Index c) DEEPNET_LAMBDA {
      fetch(&x(r, c), 2 * kAhead);
      fetch(&x(r, n + c), 2 * kAhead);
      const Vector<T> g = io.load(&x(r, c));
      const Vector<T> d = io.load(dy + r * n + c);
      const Vector<T> gate = logistic<T>(g);
      io.store(hn::Mul(hn::Mul(d, io.load(&x(r, n + c))), gated_slope<T>(gate, g)), out + r * x.cols + c);
      io.store(hn::Mul(hn::Mul(d, g), gate), out + r * x.cols + n + c);
    });
  }
}
