// Attention on a long sentence, in blocks that fit the cache, as in FlashAttention (Dao et al. 2022). A block
// of keys is packed once, and met by the queries that see it, a strip at a time. Each query notes its largest
// score and the sum of its exponentials so far, so backward can compute any block of the softmax again.

/// A matrix packed for the tiles, of which a product may read any part that starts at a vector.
template <typename T>
struct Panels {
  HWY_INLINE Panels(const Matrix<const T>& b, T* to) : data(to), rows(b.rows), cols(b.cols) {
    pack_panels<Precision::f32>(b, to);
  }

  /// c = a·b, plus what it held if `accumulate`, for the part of b from (first_row, first_col).
  HWY_INLINE void multiply(const Matrix<T>& c, const Matrix<const T>& a, Index first_row, Index first_col,
                           bool accumulate) const {
    Prefetcher idle(Upcoming(), 0);
    for_panels<T>(cols, [&](Index col, Index width) DEEPNET_LAMBDA {
      const Index from = std::max(col, first_col);
      const Index count = std::min(col + width, first_col + c.cols) - from;
      if (count <= 0) return;
      const Matrix<const T> b = matrix(data + col * rows, rows, whole_vectors<T>(width));
      const Panel<T> panel{c.block(0, from - first_col, c.rows, count),
                           a,
                           b.block(first_row, from - col, a.cols, whole_vectors<T>(count)),
                           accumulate,
                           nullptr,
                           false};
      if (count < kLanes<T>) return multiply_tail(panel, idle);
      multiply_panel(panel, idle);
    });
  }

  const T* data;
  Index rows, cols;
};

/// Some queries, and the part of a block of keys that they see.
template <typename T>
struct ScoreBlock {
  Range queries, keys;

  template <typename U>
  Matrix<U> queries_of(const Matrix<U>& x) const {
    return x.block(queries.first, 0, queries.size(), x.cols);
  }
  template <typename U>
  Matrix<U> keys_of(const Matrix<U>& x) const {
    return x.block(keys.first, 0, keys.size(), x.cols);
  }
  /// Room for its scores, with rows that keep out of each other's cache sets.
  Matrix<T> in(T* memory) const { return {memory, queries.size(), keys.size(), kBlockKeys + kMostLanes}; }
  /// Sets a query's scores to −∞ at the keys that it does not see, and in the rest of its last vector.
  HWY_INLINE void hide(const Head<T>& head, Index query, T* scores) const {
    const Range seen = head.keys_of(query);
    const Index first = std::clamp<Index>(seen.first - keys.first, 0, keys.size());
    const Index last = std::clamp<Index>(seen.last - keys.first, 0, keys.size());
    const Whole<T> io;
    const Vector<T> hidden = splat(-std::numeric_limits<T>::infinity());
    const auto before = [](Index count) DEEPNET_LAMBDA {
      return hn::Lt(lane_numbers(Tag<T>()), splat(static_cast<T>(count)));
    };
    for (Index c = 0; c < first; c += kLanes<T>)
      io.store(hn::IfThenElse(before(first - c), hidden, io.load(scores + c)), scores + c);
    for (Index c = last / kLanes<T> * kLanes<T>; c < keys.size(); c += kLanes<T>)
      io.store(hn::IfThenElse(before(last - c), io.load(scores + c), hidden), scores + c);
  }
};

/// Calls visit(block) for each strip of the queries that see some of `keys`.
template <typename T, typename Visit>
HWY_INLINE void for_strips(const Head<T>& head, Range keys, const Visit& visit) {
  // A tall strip is faster, but more of it lies under the mask.
  const Index most_seen = head.keys_of(head.q.rows - 1).size();
  const Index height = !head.causal || most_seen >= 768 ? kBlockQueries : most_seen >= 256 ? 48 : 16;
  const Index end = head.window > 0 ? std::min(head.q.rows, keys.last + head.window - 1) : head.q.rows;
  for (Index first = head.causal ? keys.first : 0; first < end; first += height) {
    const Range queries{first, std::min(end, first + height)};
    const Index from = head.keys_of(first).first / kLanes<T> * kLanes<T>;
    const Index to = whole_vectors<T>(head.keys_of(queries.last - 1).last);
    visit(ScoreBlock<T>{queries, {std::max(keys.first, from), std::min(keys.last, to)}});
  }
}

/// The parts of a head's scratch memory.
template <typename T>
struct BlockScratch {
  HWY_INLINE explicit BlockScratch(const Head<T>& head)
      : p(head.scratch),
        ds(p + kBlockQueries * (kBlockKeys + kMostLanes)),
        operands(ds + kBlockQueries * (kBlockKeys + kMostLanes)),
        operand_size(kBlockKeys * whole_vectors<T>(head.q.cols)) {}
  T* operand(int number) const { return operands + number * operand_size; }

  T *p, *ds, *operands;
  Index operand_size;
};

/// kᵀ, scaled so that a power of two gives the softmax.
template <typename T>
HWY_INLINE Panels<T> packed_keys(const Matrix<const T>& k, T scale, T* to) {
  const Panels<T> panels(k.transposed(), to);
  scale_and_shift<T>(k.cols * whole_vectors<T>(k.rows), to, scale * std::numbers::log2e_v<T>, 0);
  return panels;
}

template <typename T>
HWY_INLINE void zero_rows(const Matrix<T>& x) {
  for (Index r = 0; r < x.rows; ++r)
    for_vectors<T>(x.cols, [&](auto io, Index c) DEEPNET_LAMBDA { io.store(splat(T{0}), &x(r, 0) + c); });
}

template <typename T>
HWY_NOINLINE void attend_in_blocks(const Head<T> head, T* notes, const Matrix<T> out) {
  const Whole<T> io;
  const T scale = 1 / std::sqrt(static_cast<T>(out.cols));
  const BlockScratch<T> scratch(head);
  T* tops = notes;
  T* totals = notes + out.rows;
  std::fill_n(tops, out.rows, std::numeric_limits<T>::lowest());
  std::fill_n(totals, out.rows, T{0});
  zero_rows(out);
  for (Index first = 0; first < head.k.rows; first += kBlockKeys) {
    const ScoreBlock<T> all{{}, {first, std::min(head.k.rows, first + kBlockKeys)}};
    const Panels<T> k = packed_keys(all.keys_of(head.k), scale, scratch.operand(0));
    const Panels<T> v(all.keys_of(head.v), scratch.operand(1));
    for_strips(head, all.keys, [&](const ScoreBlock<T>& block) DEEPNET_LAMBDA {
      const Matrix<T> p = block.in(scratch.p);
      const Index width = whole_vectors<T>(p.cols);
      k.multiply(p, block.queries_of(head.q), 0, block.keys.first - first, false);
      T* new_tops = scratch.ds;
      for (Index r = 0, query = block.queries.first; r < p.rows; ++r, ++query) {
        block.hide(head, query, &p(r, 0));
        new_tops[r] = std::max(tops[query], largest(width, &p(r, 0)));
      }
      for (Index r = 0, query = block.queries.first; r < p.rows; ++r, ++query) {
        const Vector<T> top = splat(new_tops[r]);
        Vector<T> total = splat(T{0});
        for (T* at = &p(r, 0); at < &p(r, 0) + width; at += kLanes<T>) {
          const Vector<T> term = exp2_keeping_nan<T>(hn::Sub(io.load(at), top));
          io.store(term, at);
          total = hn::Add(total, term);
        }
        // What was summed under the earlier top shrinks to suit the new one.
        if (new_tops[r] > tops[query] && totals[query] != 0) {
          const T shrink = hn::GetLane(exp2_keeping_nan<T>(hn::Sub(splat(tops[query]), top)));
          scale_and_shift<T>(out.cols, &out(query, 0), shrink, 0);
          totals[query] *= shrink;
        }
        totals[query] += lane_sum<T>(total);
        tops[query] = new_tops[r];
      }
      v.multiply(block.queries_of(out), p, block.keys.first - first, 0, true);
    });
  }
  for (Index query = 0; query < out.rows; ++query)
    scale_and_shift<T>(out.cols, &out(query, 0), 1 / totals[query], 0);
}

template <typename T>
HWY_NOINLINE void attend_in_blocks_backward(const Head<T> head, const T* notes, const Matrix<const T> out,
                                            const Matrix<const T> dout, const HeadGradients<T> d) {
  const Whole<T> io;
  const T scale = 1 / std::sqrt(static_cast<T>(out.cols));
  const BlockScratch<T> scratch(head);
  const T* tops = notes;
  const T* totals = notes + out.rows;
  T* means = scratch.operand(3);  // Σ P ∘ dP over all of a query's keys is dout · out
  for (Index query = 0; query < out.rows; ++query)
    means[query] = short_dot(out.cols, &dout(query, 0), &out(query, 0));
  if (!d.accumulate_q) zero_rows(d.q);
  for (Index first = 0; first < head.k.rows; first += kBlockKeys) {
    const ScoreBlock<T> all{{}, {first, std::min(head.k.rows, first + kBlockKeys)}};
    const Panels<T> k_transposed = packed_keys(all.keys_of(head.k), scale, scratch.operand(0));
    const Panels<T> v_transposed(all.keys_of(head.v).transposed(), scratch.operand(1));
    const Panels<T> k(all.keys_of(head.k), scratch.operand(2));
    if (!d.accumulate_kv) {
      zero_rows(all.keys_of(d.k));
      zero_rows(all.keys_of(d.v));
    }
    for_strips(head, all.keys, [&](const ScoreBlock<T>& block) DEEPNET_LAMBDA {
      const Matrix<T> p = block.in(scratch.p);
      const Matrix<T> ds = block.in(scratch.ds);
      k_transposed.multiply(p, block.queries_of(head.q), 0, block.keys.first - first, false);
      v_transposed.multiply(ds, block.queries_of(dout), 0, block.keys.first - first, false);
      for (Index r = 0, query = block.queries.first; r < p.rows; ++r, ++query) {
        T* p_row = &p(r, 0);
        T* ds_row = &ds(r, 0);
        block.hide(head, query, p_row);
        const Vector<T> top = splat(tops[query]);
        const Vector<T> inverse = splat(1 / totals[query]);
        const Vector<T> mean = splat(means[query]);
        for (Index c = 0; c < p.cols; c += kLanes<T>) {
          const Vector<T> weight = hn::Mul(exp2_keeping_nan<T>(hn::Sub(io.load(p_row + c), top)), inverse);
          io.store(weight, p_row + c);
          io.store(flushed<T>(hn::Mul(hn::Mul(weight, splat(scale)), hn::Sub(io.load(ds_row + c), mean))),
                   ds_row + c);
        }
      }
      product<T>({block.keys_of(d.v), p.transposed(), block.queries_of(dout), true});
      product<T>({block.keys_of(d.k), ds.transposed(), block.queries_of(head.q), true});
      k.multiply(block.queries_of(d.q), ds, block.keys.first - first, 0, true);
    });
  }
}
