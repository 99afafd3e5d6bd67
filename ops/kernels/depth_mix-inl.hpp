// Attention over earlier layers. The softmax takes one token in each lane.

template <typename T>
void mix_depth(const DepthMix<T>& arguments, T* out) {
  using Mix = DepthMix<T>;
  const Mix m = arguments;  // a copy, which no store can alias
  const Whole<T> whole;
  const Index count = length(m.sources);
  for (Index first = 0; first < m.tokens; first += kLanes<T>) {
    const Index last = std::min(first + kLanes<T>, m.tokens);
    for (Index i = 0; i < count; ++i) {
      T dots[kLanes<T>] = {};
      T squares[kLanes<T>] = {};
      for (Index t = first; t < last; ++t) {
        const T* v = m.sources[i] + t * m.dim;
        dots[t - first] = short_dot(m.dim, m.query, v);
        squares[t - first] = short_dot(m.dim, v, v);
      }
      const Vector<T> mean_square =
          hn::MulAdd(whole.load(squares), splat(1 / static_cast<T>(m.dim)), splat(m.epsilon));
      const Vector<T> inverse_rms = hn::Div(splat(T{1}), hn::Sqrt(mean_square));
      whole.store(inverse_rms, &m.note(Mix::kInverseRms, i, first));
      for (const auto note : {Mix::kScore, Mix::kWeight})
        whole.store(hn::Mul(whole.load(dots), inverse_rms), &m.note(note, i, first));
    }
    softmax_down(&m.note(Mix::kWeight, 0, first), count, m.stride(), T{1});
    for (Index t = first; t < last; ++t) {
      for_vectors<T>(m.dim, [&](auto io, Index c) DEEPNET_LAMBDA {
        Vector<T> sum = splat(T{0});
        for (Index i = 0; i < count; ++i)
          sum = hn::MulAdd(splat(m.note(Mix::kWeight, i, t)), io.load(m.sources[i] + t * m.dim + c), sum);
        io.store(sum, out + t * m.dim + c);
      });
    }
  }
}

template <typename T>
void mix_depth_backward(const DepthMix<T>& arguments, Range tokens, const DepthMixGradients<T>& gradients) {
  using Mix = DepthMix<T>;
  const Mix m = arguments;
  const DepthMixGradients<T> d = gradients;
  for (Index t = tokens.first; t < tokens.last; ++t) {
    const T* dy = d.dy + t * m.dim;
    T mean = 0;
    for (Index i = 0; i < length(m.sources); ++i) {
      d.scratch[i] = short_dot(m.dim, dy, m.sources[i] + t * m.dim);
      mean += m.note(Mix::kWeight, i, t) * d.scratch[i];
    }
    for (Index i = 0; i < length(m.sources); ++i) {
      const T weight = m.note(Mix::kWeight, i, t);
      const T inverse_rms = m.note(Mix::kInverseRms, i, t);
      const T ddot = weight * (d.scratch[i] - mean) * inverse_rms;
      const T shrink = ddot * m.note(Mix::kScore, i, t) * inverse_rms / static_cast<T>(m.dim);
      T* dv = d.sources[i] + t * m.dim;
      for_vectors<T>(m.dim, [&](auto io, Index c) DEEPNET_LAMBDA {
        const Vector<T> v = io.load(m.sources[i] + t * m.dim + c);
        const Vector<T> direct = hn::MulAdd(splat(weight), io.load(dy + c), io.load(dv + c));
        io.store(flushed<T>(
                     hn::NegMulAdd(splat(shrink), v, hn::MulAdd(splat(ddot), io.load(m.query + c), direct))),
                 dv + c);
        io.store(hn::MulAdd(splat(ddot), v, io.load(d.query + c)), d.query + c);
      });
    }
  }
}
