// Attention, one vector of queries at a time. Scores are held as [keys, queries], so the softmax runs down
// the rows with one query in each lane and needs no sum across lanes. Backward computes the scores again.

/// The queries from `first`, at most a vector of them, and the keys that they see.
template <typename T>
struct QueryBlock {
  QueryBlock(const Head<T>& head, Index first)
      : first(first),
        count(std::min(kLanes<T>, head.q.rows - first)),
        keys(head.causal ? first + count : head.k.rows),
        size(head.q.cols),
        scale(1 / std::sqrt(static_cast<T>(size))) {}

  template <typename U>
  Matrix<U> queries_of(Matrix<U> x) const {
    return x.block(first, 0, count, size);
  }
  template <typename U>
  Matrix<U> keys_of(Matrix<U> x) const {
    return x.block(0, 0, keys, size);
  }

  /// by_key · by_queryᵀ as [keys, lanes], at the start of `scratch`.
  Matrix<T> scores(Matrix<const T> by_key, Matrix<const T> by_query, T* scratch) const {
    const Matrix<T> out = matrix(scratch, keys, kLanes<T>);
    product<T>({out, keys_of(by_key), pack(queries_of(by_query).transposed(), scratch + keys * kLanes<T>)});
    return out.block(0, 0, keys, count);
  }

  Index first, count, keys, size;
  T scale;
};

/// softmax(q kᵀ / √size), transposed.
template <typename T>
HWY_INLINE Matrix<T> attention_weights(const Head<T>& head, const QueryBlock<T>& block) {
  const Whole<T> io;
  const Matrix<T> p = block.scores(head.k, head.q, head.scratch);
  const Vector<T> hidden = splat(-std::numeric_limits<T>::infinity());
  Vector<T> top = hidden;
  for (Index key = 0; key < p.rows; ++key) {
    Vector<T> score = hn::Mul(io.load(&p(key, 0)), splat(block.scale));
    if (head.causal && key > block.first) {
      score = hn::IfThenElse(hn::FirstN(Tag<T>(), key - block.first), hidden, score);
    }
    io.store(score, &p(key, 0));
    top = hn::Max(top, score);
  }
  Vector<T> total = splat(T{0});
  for (Index key = 0; key < p.rows; ++key) {
    const Vector<T> weight = exp_keeping_nan<T>(hn::Sub(io.load(&p(key, 0)), top));
    io.store(weight, &p(key, 0));
    total = hn::Add(total, weight);
  }
  const Vector<T> inverse = hn::Div(splat(T{1}), total);
  for (Index key = 0; key < p.rows; ++key) io.store(hn::Mul(io.load(&p(key, 0)), inverse), &p(key, 0));
  return p;
}

/// Fetches a short head's rows, which are too far apart for the CPU to foresee.
template <typename T>
HWY_INLINE void fetch_rows(const Matrix<const T> x) {
  for (Index r = 0; r < std::min<Index>(x.rows, 32); ++r) {
    for (Index c = 0; c < x.cols; c += 64 / Index{sizeof(T)}) __builtin_prefetch(&x(r, c));
  }
}

template <typename T>
void attend(const Head<T>& head, Matrix<T> out) {
  fetch_rows(head.k);
  fetch_rows(head.v);
  for (Index first = 0; first < head.q.rows; first += kLanes<T>) {
    const QueryBlock<T> block(head, first);
    product<T>({block.queries_of(out), attention_weights(head, block).transposed(), block.keys_of(head.v)});
  }
}

template <typename T>
void attend_backward(const Head<T>& head, Matrix<const T> dout, Matrix<T> dq, Matrix<T> dk, Matrix<T> dv) {
  const Whole<T> io;
  fetch_rows(head.k);
  fetch_rows(head.v);
  fetch_rows(dout);
  for (Index first = 0; first < head.q.rows; first += kLanes<T>) {
    const QueryBlock<T> block(head, first);
    const Matrix<T> p = attention_weights(head, block);
    const Matrix<T> ds = block.scores(head.v, dout, head.scratch + block.keys * kLanes<T>);

    // Through the softmax: ds = p ∘ (dp − Σ p ∘ dp) / √size
    Vector<T> mean = splat(T{0});
    for (Index key = 0; key < p.rows; ++key)
      mean = hn::MulAdd(io.load(&p(key, 0)), io.load(&ds(key, 0)), mean);
    for (Index key = 0; key < p.rows; ++key) {
      const Vector<T> weight = hn::Mul(io.load(&p(key, 0)), splat(block.scale));
      io.store(hn::Mul(weight, hn::Sub(io.load(&ds(key, 0)), mean)), &ds(key, 0));
    }

    product<T>({block.keys_of(dv), p, block.queries_of(dout), true});
    product<T>({block.keys_of(dk), ds, block.queries_of(head.q), true});
    product<T>({block.queries_of(dq), ds.transposed(), block.keys_of(head.k), true});
  }
}

template <typename T>
void attend_cached(const CachedQuery<T>& query, T* out) {
  const Index size = query.head_size;
  const Index width = query.heads * size;
  const Index keys = length(query.rows);
  const T scale = 1 / std::sqrt(static_cast<T>(size));
  T* weights = query.scratch;

  for (Index start = 0; start < width; start += size) {
    const auto key_of = [&](Index key) { return query.cache + query.rows[key] * 2 * width + start; };
    for (Index key = 0; key < keys; ++key) {
      Vector<T> sum = splat(T{0});
      for_vectors<T>(size, [&](auto io, Index i) DEEPNET_LAMBDA {
        sum = hn::MulAdd(io.load(query.q + start + i), io.load(key_of(key) + i), sum);
      });
      weights[key] = lane_sum<T>(sum) * scale;
    }
    const Vector<T> inverse = splat(1 / exponentiate(keys, weights, largest(keys, weights), weights));
    for_vectors<T>(size, [&](auto io, Index i) DEEPNET_LAMBDA {
      Vector<T> sum = splat(T{0});
      for (Index key = 0; key < keys; ++key) {
        sum = hn::MulAdd(splat(weights[key]), io.load(key_of(key) + width + i), sum);
      }
      io.store(hn::Mul(sum, inverse), out + start + i);
    });
  }
}
