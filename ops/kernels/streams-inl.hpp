// Mixing of streams, and Sinkhorn's scaling with one token in each lane.

/// toᵢ = Σⱼ w(i, j)·fromⱼ for one token, plus what it held if `accumulate`.
template <typename T>
HWY_INLINE void mix_token(const Matrix<const T> w, const T* from, Index dim, T* to, bool accumulate) {
  for (Index i = 0; i < w.rows; ++i) {
    for_vectors<T>(dim, [&](auto io, Index c) DEEPNET_LAMBDA {
      Vector<T> sum = accumulate ? io.load(to + i * dim + c) : splat(T{0});
      for (Index j = 0; j < w.cols; ++j) sum = hn::MulAdd(splat(w(i, j)), io.load(from + j * dim + c), sum);
      io.store(sum, to + i * dim + c);
    });
  }
}

template <typename T>
void mix(const Mixing<T>& arguments, T* out) {
  const Mixing<T> m = arguments;  // a copy, which no store can alias
  for (Index t = 0; t < m.tokens; ++t)
    mix_token(m.weights(t), m.x + t * m.inputs * m.dim, m.dim, out + t * m.outputs * m.dim, false);
}

template <typename T>
void mix_backward(const Mixing<T>& arguments, const T* dy, T* dx, bool accumulate) {
  const Mixing<T> m = arguments;
  for (Index t = 0; t < m.tokens; ++t)
    mix_token(m.weights(t).transposed(), dy + t * m.outputs * m.dim, m.dim, dx + t * m.inputs * m.dim,
              accumulate);
}

template <typename T>
void mix_weight_gradient(const Mixing<T>& arguments, const T* dy, T* dw) {
  const Mixing<T> m = arguments;
  for (Index row = 0; row < m.tokens * m.outputs; ++row) {
    const T* x = m.x + row / m.outputs * m.inputs * m.dim;
    for (Index j = 0; j < m.inputs; ++j) *dw++ = short_dot(m.dim, dy + row * m.dim, x + j * m.dim);
  }
}

/// The matrices of kLanes tokens, after each of the scalings. Even scalings are of columns, and odd ones of
/// rows.
template <typename T>
class Scalings {
 public:
  HWY_NOINLINE Scalings(const Sinkhorn<T>& s, Index first)
      : n_(s.n),
        count_(2 * s.rounds),
        first_(first),
        tokens_(std::min(kLanes<T>, s.tokens - first)),
        scratch_(s.scratch) {
    gather(s.logits, spare());
    first_round(spare());
    for (Index step = 2; step < count_; ++step) scale(step, after(step - 1));
  }

  HWY_INLINE void write(T* out) const { scatter(after(count_ - 1), out); }

  HWY_INLINE void write_gradient(const T* dy, T* out) const {
    T* g = spare();
    gather(dy, g);
    for (Index at = 0; at < size(); at += kLanes<T>)
      io_.store(hn::Mul(io_.load(g + at), io_.load(after(count_ - 1) + at)), g + at);
    for (Index step = count_ - 1; step >= 0; --step) {
      for (Index line = 0; line < n_; ++line) {
        const Vector<T> total = sum(g, step, line);
        along(step, line, [&](Index at) DEEPNET_LAMBDA {
          io_.store(hn::NegMulAdd(io_.load(after(step) + at), total, io_.load(g + at)), g + at);
        });
      }
    }
    scatter(g, out);
  }

 private:
  Index size() const { return n_ * n_ * kLanes<T>; }
  T* after(Index step) const { return scratch_ + step * size(); }
  T* spare() const { return after(count_); }

  /// Visits the entries of a column or a row, as the step has it.
  template <typename Visit>
  HWY_INLINE void along(Index step, Index line, const Visit& visit) const {
    const Index stride = (step % 2 == 0 ? n_ : 1) * kLanes<T>;
    Index at = line * (step % 2 == 0 ? 1 : n_) * kLanes<T>;
    for (Index i = 0; i < n_; ++i, at += stride) visit(at);
  }
  HWY_INLINE Vector<T> sum(const T* m, Index step, Index line) const {
    Vector<T> total = splat(T{0});
    along(step, line, [&](Index at) DEEPNET_LAMBDA { total = hn::Add(total, io_.load(m + at)); });
    return total;
  }
  HWY_INLINE void scale(Index step, const T* from) const {
    for (Index line = 0; line < n_; ++line) {
      const Vector<T> inverse = hn::Div(splat(T{1}), sum(from, step, line));
      along(step, line, [&](Index at) DEEPNET_LAMBDA {
        io_.store(hn::Mul(io_.load(from + at), inverse), after(step) + at);
      });
    }
  }
  /// Lowers each line of the logits to a maximum of 0, which its scaling undoes, and writes their
  /// exponentials.
  HWY_NOINLINE void exponentiate_lines(Index step, T* logits) const {
    for (Index line = 0; line < n_; ++line) {
      Vector<T> top = splat(std::numeric_limits<T>::lowest());
      along(step, line, [&](Index at) DEEPNET_LAMBDA { top = hn::Max(top, io_.load(logits + at)); });
      along(step, line, [&](Index at) DEEPNET_LAMBDA {
        const Vector<T> lowered = hn::Sub(io_.load(logits + at), top);
        io_.store(lowered, logits + at);
        io_.store(exp_keeping_nan<T>(lowered), after(step) + at);
      });
    }
  }
  /// The rows start from the logits again, since a whole row may have underflowed. After that no sum is
  /// small.
  HWY_INLINE void first_round(T* logits) const {
    exponentiate_lines(0, logits);
    exponentiate_lines(1, logits);
    for (Index column = 0; column < n_; ++column) {
      const Vector<T> total = sum(after(0), 0, column);
      along(0, column, [&](Index at) DEEPNET_LAMBDA {
        io_.store(hn::Div(io_.load(after(1) + at), total), after(1) + at);
      });
    }
    scale(0, after(0));
    scale(1, after(1));
  }

  HWY_INLINE void gather(const T* by_token, T* to) const {
    if (tokens_ < kLanes<T>) std::fill_n(to, size(), T{0});
    for (Index t = 0; t < tokens_; ++t) {
      for (Index i = 0; i < n_ * n_; ++i) to[i * kLanes<T> + t] = by_token[(first_ + t) * n_ * n_ + i];
    }
  }
  HWY_INLINE void scatter(const T* from, T* by_token) const {
    for (Index t = 0; t < tokens_; ++t) {
      for (Index i = 0; i < n_ * n_; ++i) by_token[(first_ + t) * n_ * n_ + i] = from[i * kLanes<T> + t];
    }
  }

  Whole<T> io_;
  Index n_, count_, first_, tokens_;
  T* scratch_;
};

template <typename T>
void sinkhorn(const Sinkhorn<T>& s, T* out) {
  for (Index first = 0; first < s.tokens; first += kLanes<T>) Scalings<T>(s, first).write(out);
}

template <typename T>
void sinkhorn_backward(const Sinkhorn<T>& s, const T* dy, T* out) {
  for (Index first = 0; first < s.tokens; first += kLanes<T>) Scalings<T>(s, first).write_gradient(dy, out);
}
