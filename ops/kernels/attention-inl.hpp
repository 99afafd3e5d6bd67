// Attention, a block of queries at a time. Scores are held as [keys, queries], so the softmax runs down the
// rows with one query in each lane and needs no sum across lanes. Backward computes the scores again.

/// The queries in a block: a panel's width, or less where that skips most of what a causal mask hides.
template <typename T>
HWY_INLINE Index block_queries(const Head<T>& head) {
  static_assert(kPanelWidth<T> <= kMostBlockQueries);
  const Index most_keys = head.keys_of(head.q.rows - 1).size();
  return head.causal && most_keys < 4 * kPanelWidth<T> ? kLanes<T> : kPanelWidth<T>;
}

/// The block of queries from `first`, and the keys that they see.
template <typename T>
struct QueryBlock {
  HWY_INLINE QueryBlock(const Head<T>& head, Index first)
      : first(first),
        count(std::min(block_queries(head), head.q.rows - first)),
        width(whole_vectors<T>(count)),
        first_key(head.keys_of(first).first),
        keys(head.keys_of(first + count - 1).last - first_key),
        size(head.q.cols),
        scale(1 / std::sqrt(static_cast<T>(size))) {}

  template <typename U>
  Matrix<U> queries_of(Matrix<U> x) const {
    return x.block(first, 0, count, size);
  }
  template <typename U>
  Matrix<U> keys_of(Matrix<U> x) const {
    return x.block(first_key, 0, keys, size);
  }

  /// by_key · by_queryᵀ as [keys, width], at the start of `scratch`.
  HWY_INLINE Matrix<T> scores(Matrix<const T> by_key, Matrix<const T> by_query, T* scratch) const {
    const Matrix<T> out = matrix(scratch, keys, width);
    product<T>({out, keys_of(by_key), pack(queries_of(by_query).transposed(), scratch + keys * width)});
    return out.block(0, 0, keys, count);
  }

  Index first, count, width, first_key, keys, size;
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
    const Index query = block.first + lane - block.first_key;  // the first lane's own key
    for (Index key = query + 1; head.causal && key < p.rows; ++key)
      io.store(hn::IfThenElse(hn::FirstN(Tag<T>(), key - query), hidden, io.load(at(key))), at(key));
    // Lanes past the last query keep their last key, so that they stay finite.
    const Index behind = head.window > 0 ? std::min(query + kLanes<T> - head.window, p.rows - 1) : 0;
    for (Index key = 0; key < behind; ++key) {
      const auto sees = hn::FirstN(Tag<T>(), std::max<Index>(0, key + head.window - query));
      io.store(hn::IfThenElse(sees, io.load(at(key)), hidden), at(key));
    }
    softmax_down(at(0), p.rows, block.width, block.scale, [&](Index key) DEEPNET_LAMBDA {
      if (is_short && block.first + lane == 0) fetch_next(key);
    });
  }
  return p;
}

template <typename T>
void attend(const Head<T>& arguments, Matrix<T> out) {
  const Head<T> head = arguments;  // a copy, which no store can alias
  if (has_narrow_window(head)) return attend_narrow(head, out);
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
  if (has_narrow_window(head)) return attend_narrow_backward(head, dout, d);
  // From the last block, which writes the gradient of every key that it sees.
  const Index step = block_queries(head);
  const Index last = (head.q.rows - 1) / step * step;
  for (Index key = 0; !d.accumulate_kv && key < head.keys_of(last).first; ++key) {
    std::fill_n(&d.k(key, 0), d.k.cols, T{0});
    std::fill_n(&d.v(key, 0), d.v.cols, T{0});
  }
  for (Index first = last; first >= 0; first -= step) {
    const QueryBlock<T> block(head, first);
    const Matrix<T> p = attention_weights(head, block, [&](Index row) DEEPNET_LAMBDA {
      fetch_row(head.v, row);
      fetch_row(dout, row);
    });
    const Matrix<T> ds = block.scores(head.v, dout, head.scratch + block.keys * block.width);
    for (Index lane = 0; lane < block.width; lane += kLanes<T>)
      back_through_softmax(p.data + lane, ds.data + lane, block.keys, block.width, block.scale);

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
