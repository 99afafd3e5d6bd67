// Attention under a window of a few keys. A block of queries would spend most of its products on keys that
// the window hides, so each query takes its own dot products here. Scores are held as [how far back,
// queries].

/// Some queries in a row, and the diagonals of their scores.
template <typename T>
struct Band {
  static constexpr Index kWidth = kShortSentence;

  HWY_INLINE Band(const Head<T>& head, Index first)
      : first(first),
        count(std::min(kWidth, head.q.rows - first)),
        window(std::min(head.window, head.k.rows)),
        size(head.q.cols),
        scale(1 / std::sqrt(static_cast<T>(size))) {}

  /// out[back, i] = by_query[i] · by_key[i − back], or `outside` where there is no such key.
  HWY_INLINE void dots(Matrix<const T> by_query, Matrix<const T> by_key, T outside, T* out) const {
    for (Index back = 0; back < window; ++back, out += kWidth) {
      const Index start = std::clamp<Index>(back - first, 0, count);
      Whole<T>().store(splat(T{0}), out + whole_vectors<T>(count) - kLanes<T>);  // for the spare lanes
      for (Index i = 0; i < start; ++i) out[i] = outside;
      for (Index i = start; i < count; ++i)
        out[i] = short_dot(size, &by_query(first + i, 0), &by_key(first + i - back, 0));
    }
  }
  /// softmax(q kᵀ / √size), at the start of the head's scratch.
  HWY_INLINE T* weights(const Head<T>& head) const {
    dots(head.q, head.k, -std::numeric_limits<T>::infinity(), head.scratch);
    for (Index lane = 0; lane < count; lane += kLanes<T>)
      softmax_down(head.scratch + lane, window, kWidth, scale);
    return head.scratch;
  }
  /// by_query[i] = Σ w[back, i]·by_key[i − back], plus what it held if `accumulate`.
  HWY_INLINE void gather(const T* w, Matrix<const T> by_key, Matrix<T> by_query, bool accumulate) const {
    for_vectors<T>(size, [&](auto io, Index c) DEEPNET_LAMBDA {
      for (Index i = 0, row = first; i < count; ++i, ++row) {
        Vector<T> sum = accumulate ? io.load(&by_query(row, 0) + c) : splat(T{0});
        for (Index back = 0; back < std::min(window, row + 1); ++back)
          sum = hn::MulAdd(splat(w[back * kWidth + i]), io.load(&by_key(row - back, 0) + c), sum);
        io.store(flushed<T>(sum), &by_query(row, 0) + c);
      }
    });
  }
  /// by_key[i − back] += w[back, i]·by_query[i]. A key's first term is its own query's, which is written over
  /// what it held unless `accumulate`.
  HWY_INLINE void scatter(const T* w, Matrix<const T> by_query, Matrix<T> by_key, bool accumulate) const {
    for_vectors<T>(size, [&](auto io, Index c) DEEPNET_LAMBDA {
      for (Index i = 0, row = first; i < count; ++i, ++row) {
        const Vector<T> x = io.load(&by_query(row, 0) + c);
        for (Index back = 0; back < std::min(window, row + 1); ++back) {
          T* to = &by_key(row - back, 0) + c;
          const Vector<T> held = accumulate || back > 0 ? io.load(to) : splat(T{0});
          io.store(flushed<T>(hn::MulAdd(splat(w[back * kWidth + i]), x, held)), to);
        }
      }
    });
  }

  Index first, count, window, size;
  T scale;
};

template <typename T>
HWY_NOINLINE void attend_in_band(const Head<T> head, Matrix<T> out) {
  for (Index first = 0; first < head.q.rows; first += Band<T>::kWidth) {
    const Band<T> band(head, first);
    band.gather(band.weights(head), head.v, out, false);
  }
}

template <typename T>
HWY_NOINLINE void attend_in_band_backward(const Head<T> head, Matrix<const T> dout,
                                          const HeadGradients<T> d) {
  for (Index first = 0; first < head.q.rows; first += Band<T>::kWidth) {
    const Band<T> band(head, first);
    T* p = band.weights(head);
    T* ds = p + band.window * Band<T>::kWidth;
    band.dots(dout, head.v, 0, ds);
    for (Index lane = 0; lane < band.count; lane += kLanes<T>)
      back_through_softmax(p + lane, ds + lane, band.window, Band<T>::kWidth, band.scale);
    band.scatter(p, dout, d.v, d.accumulate_kv);
    band.scatter(ds, head.q, d.k, d.accumulate_kv);
    band.gather(ds, head.k, d.q, d.accumulate_q);
  }
}
