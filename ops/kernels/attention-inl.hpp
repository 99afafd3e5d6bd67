// Attention, a block of queries at a time. Scores are held as [keys, queries], so the softmax runs down the
// rows with one query in each lane and needs no sum across lanes. Backward computes the scores again.

/// The queries in a block: a panel's width, or less where that skips most of what a causal mask hides.
template <typename T>
HWY_INLINE Index block_queries(const Head<T>& head) {
  static_assert(kPanelWidth<T> <= kMostBlockQueries);
  return head.causal && head.q.rows < 4 * kPanelWidth<T> ? kLanes<T> : kPanelWidth<T>;
}

/// The block of queries from `first`, and the keys that they see.
template <typename T>
struct QueryBlock {
  HWY_INLINE QueryBlock(const Head<T>& head, Index first)
      : first(first),
        count(std::min(block_queries(head), head.q.rows - first)),
        width(whole_vectors<T>(count)),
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

  /// by_key · by_queryᵀ as [keys, width], at the start of `scratch`.
  HWY_INLINE Matrix<T> scores(Matrix<const T> by_key, Matrix<const T> by_query, T* scratch) const {
    const Matrix<T> out = matrix(scratch, keys, width);
    product<T>({out, keys_of(by_key), pack(queries_of(by_query).transposed(), scratch + keys * width)});
    return out.block(0, 0, keys, count);
  }

  Index first, count, width, keys, size;
  T scale;
};

/// Fetches a row of a short head, whose rows are too far apart for the CPU to foresee.
template <typename T>
HWY_INLINE void fetch_row(const Matrix<const T>& x, Index row) {
  for (Index c = 0; c < x.cols; c += 64 / Index{sizeof(T)}) fetch(x.data, row * x.row_stride + c);
}

/// softmax(q kᵀ / √size), transposed. Between the exponentials, fetch_next(row) may fetch what comes next.
template <typename T, typename Fetch>
HWY_INLINE Matrix<T> attention_weights(const Head<T>& head, const QueryBlock<T>& block, Fetch fetch_next) {
  const Whole<T> io;
  const Matrix<T> p = block.scores(head.k, head.q, head.scratch);
  const Vector<T> hidden = splat(-std::numeric_limits<T>::infinity());
  const bool is_short = head.k.rows <= 32;
  for (Index lane = 0; lane < block.width; lane += kLanes<T>) {
    const auto at = [&](Index key) { return p.data + key * block.width + lane; };
    const Index query = block.first + lane;
    for (Index key = query + 1; head.causal && key < p.rows; ++key)
      io.store(hn::IfThenElse(hn::FirstN(Tag<T>(), key - query), hidden, io.load(at(key))), at(key));
    Vector<T> top = hidden;
    for (Index key = 0; key < p.rows; ++key) top = hn::Max(top, io.load(at(key)));
    Vector<T> total = splat(T{0});
    for (Index key = 0; key < p.rows; ++key) {
      if (is_short && query == 0) fetch_next(key);
      const Vector<T> weight =
          exp_keeping_nan<T>(hn::Mul(hn::Sub(io.load(at(key)), top), splat(block.scale)));
      io.store(weight, at(key));
      total = hn::Add(total, weight);
    }
    const Vector<T> inverse = hn::Div(splat(T{1}), total);
    for (Index key = 0; key < p.rows; ++key) io.store(hn::Mul(io.load(at(key)), inverse), at(key));
  }
  return p;
}

template <typename T>
void attend(const Head<T>& arguments, Matrix<T> out) {
  const Head<T> head = arguments;  // a copy, which no store can alias
  for (Index first = 0; first < head.q.rows; first += block_queries(head)) {
    const QueryBlock<T> block(head, first);
    const Matrix<T> p =
        attention_weights(head, block, [&](Index row) DEEPNET_LAMBDA { fetch_row(head.v, row); });
    product<T>({block.queries_of(out), p.transposed(), block.keys_of(head.v)});
  }
}

template <typename T>
void attend_backward(const Head<T>& arguments, Matrix<const T> dout, const HeadGradients<T>& d) {
  const Head<T> head = arguments;
  const Whole<T> io;
  // From the last block, since it sees every key.
  const Index step = block_queries(head);
  const Index last = (head.q.rows - 1) / step * step;
  for (Index first = last; first >= 0; first -= step) {
    const QueryBlock<T> block(head, first);
    const Matrix<T> p = attention_weights(head, block, [&](Index row) DEEPNET_LAMBDA {
      fetch_row(head.v, row);
      fetch_row(dout, row);
    });
    const Matrix<T> ds = block.scores(head.v, dout, head.scratch + block.keys * block.width);

    // Through the softmax: ds = p ∘ (dp − Σ p ∘ dp) / √size
    const Index end = block.keys * block.width;
    for (Index lane = 0; lane < block.width; lane += kLanes<T>) {
      Vector<T> mean = splat(T{0});
      for (Index i = lane; i < end; i += block.width)
        mean = hn::MulAdd(io.load(p.data + i), io.load(ds.data + i), mean);
      for (Index i = lane; i < end; i += block.width) {
        const Vector<T> weight = hn::Mul(io.load(p.data + i), splat(block.scale));
        io.store(flushed<T>(hn::Mul(weight, hn::Sub(io.load(ds.data + i), mean))), ds.data + i);
      }
    }

    const bool keys_written = d.accumulate_kv || first < last;
    product<T>({block.keys_of(d.v), p, block.queries_of(dout), keys_written});
    product<T>({block.keys_of(d.k), ds, block.queries_of(head.q), keys_written});
    product<T>({block.queries_of(d.q), ds.transposed(), block.keys_of(head.k), d.accumulate_q});
  }
}

template <typename T>
void attend_cached(const CachedQuery<T>& query, T* out) {
  const Index size = query.head_size;
  const Index width = query.heads / query.group * size;
  const Index keys = length(query.rows);
  const T scale = 1 / std::sqrt(static_cast<T>(size));
  T* weights = query.scratch;

  for (Index head = 0; head < query.heads; ++head) {
    const Index start = head / query.group * size;
    const auto key_of = [&](Index key) { return query.cache + query.rows[key] * 2 * width + start; };
    for (Index key = 0; key < keys; ++key) {
      const Index later = query.later_rows[key] * 2 * width + start;
      Vector<T> sum = splat(T{0});
      for_vectors<T>(size, [&](auto io, Index i) DEEPNET_LAMBDA {
        fetch(query.cache, later + i);
        fetch(query.cache, later + width + i);
        sum = hn::MulAdd(io.load(query.q + head * size + i), io.load(key_of(key) + i), sum);
      });
      weights[key] = lane_sum<T>(sum) * scale;
    }
    const Index padded = whole_vectors<T>(keys);  // since a part of a vector is slow to load
    std::fill(weights + keys, weights + padded, std::numeric_limits<T>::lowest());
    const Vector<T> inverse = splat(1 / exponentiate(padded, weights, largest(padded, weights), weights));
    for_vectors<T>(size, [&](auto io, Index i) DEEPNET_LAMBDA {
      Vector<T> sum = splat(T{0});
      for (Index key = 0; key < keys; ++key) {
        sum = hn::MulAdd(splat(weights[key]), io.load(key_of(key) + width + i), sum);
      }
      io.store(hn::Mul(sum, inverse), out + head * size + i);
    });
  }
}
