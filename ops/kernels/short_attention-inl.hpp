// Attention on a short sentence, whose products are too small to repay a call. Scores are held as [keys,
// queries], so the softmax runs down the rows with one query in each lane, and needs no sum across lanes.
// Backward computes them again.

/// A constant, so that one register reaches all the scores of a tile.
constexpr Index kScoreStride = kShortSentence + kMostLanes;
template <typename T>
constexpr int kShortRows = std::min<int>(kLanes<T>, 8);

/// Calls finish(r, v, Σₖ a(r, k)·b(k, v)) for the rows and vectors of a tile, with k from `first` to `last`.
template <typename T, int Rows, int Vectors, typename A, typename B, typename Finish>
HWY_INLINE void short_tile(Index first, Index last, const A& a, const B& b, const Finish& finish) {
  Vector<T> sums[Rows][Vectors];
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = splat(T{0});
  }
#pragma GCC unroll 4
  for (Index k = first; k < last; ++k) {
    Vector<T> b_row[Vectors];
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) b_row[v] = b(k, v);
    DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
      const Vector<T> element = splat(a(r, k));
      DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) sums[r][v] = hn::MulAdd(element, b_row[v], sums[r][v]);
    }
  }
  DEEPNET_UNROLL for (int r = 0; r < Rows; ++r) {
    DEEPNET_UNROLL for (int v = 0; v < Vectors; ++v) finish(r, v, sums[r][v]);
  }
}

/// The rows of x from `first`, one in each lane, times `factor`: a vector for each column.
template <typename T>
HWY_INLINE void turn_into_lanes(const Matrix<const T>& x, Index first, T factor, T* to) {
  const T* rows[kLanes<T>];
  point_at_rows(x, first, rows);
  Index c = 0;
  for (; c + kBlockLanes<T> <= x.cols; c += kBlockLanes<T>) {
    Vector<T> columns[kBlockLanes<T>];
    load_transposed<T>(rows, c, columns);
    DEEPNET_UNROLL for (int i = 0; i < kBlockLanes<T>; ++i) Whole<T>().store(
        hn::Mul(columns[i], splat(factor)), to + (c + i) * kLanes<T>);
  }
  for (Index i = 0; HWY_UNLIKELY(i < x.cols % kBlockLanes<T>); ++i, ++c) {
    DEEPNET_UNROLL for (int r = 0; r < kLanes<T>; ++r) to[c * kLanes<T> + r] = rows[r][c] * factor;
  }
}

/// Calls finish(key, by_key[key] · lanes) for the first `keys` rows, and up to a tile more.
template <typename T, typename Finish>
HWY_INLINE void dots_with_lanes(const Matrix<const T>& by_key, Index keys, const T* lanes,
                                const Finish& finish) {
  for (Index key = 0; key < keys; key += kShortRows<T>) {
    const T* rows[kShortRows<T>];
    point_at_rows(by_key, key, rows);
    short_tile<T, kShortRows<T>, 1>(
        0, by_key.cols, [&](int r, Index k) DEEPNET_LAMBDA { return rows[r][k]; },
        [&](Index k, int /*v*/) DEEPNET_LAMBDA { return Whole<T>().load(lanes + k * kLanes<T>); },
        [&](int r, int /*v*/, Vector<T> dot) DEEPNET_LAMBDA { finish(key + r, dot); });
  }
}

enum class RowsAre { queries, keys };

/// Row i of `out` becomes Σⱼ w(i, j)·x[j], or has it added. w is the scores or their transpose, and under a
/// causal mask j stops where a tile's weights do.
template <RowsAre kRows, typename T>
HWY_INLINE void weigh_rows(const T* scores, bool causal, const Matrix<const T>& x, const Matrix<T>& out,
                           bool accumulate) {
  constexpr bool kQueries = kRows == RowsAre::queries;
  const Index rows = out.rows, out_stride = out.row_stride;
  const auto weigh_columns = [&](auto io, auto height, auto vectors, Index c) DEEPNET_LAMBDA {
    for (Index row = 0; row < rows; row += height) {
      const T* w = scores + row * (kQueries ? 1 : kScoreStride);
      T* to = out.data + row * out_stride + c;
      short_tile<T, height, vectors>(
          causal && !kQueries ? row : 0, causal && kQueries ? std::min(x.rows, row + height) : x.rows,
          [&](int r, Index k)
              DEEPNET_LAMBDA { return kQueries ? w[k * kScoreStride + r] : w[r * kScoreStride + k]; },
          [&](Index k, int v)
              DEEPNET_LAMBDA { return io.load(x.data + k * x.row_stride + c + v * kLanes<T>); },
          [&](int r, int v, Vector<T> sum) DEEPNET_LAMBDA {
            T* at = to + r * out_stride + v * kLanes<T>;
            if (row + r < rows) io.store(accumulate ? hn::Add(io.load(at), sum) : sum, at);
          });
    }
  };
  constexpr int kWideRows = std::min(kShortRows<T>, kManyRegisters ? 8 : 4);
  Index c = 0;
  for (; c + 2 * kLanes<T> <= out.cols; c += 2 * kLanes<T>)
    weigh_columns(Whole<T>(), kConstant<kWideRows>, kConstant<2>, c);
  for_vectors<T>(out.cols - c, [&](auto io, Index i) DEEPNET_LAMBDA {
    weigh_columns(io, kConstant<kShortRows<T>>, kConstant<1>, c + i);
  });
}

/// Heads of short sentences, whose scores lie side by side. Each step of attention goes through all of them,
/// so that the CPU has other work while one waits for its last result.
template <typename T, typename Size>
class ShortHeads {
 public:
  HWY_INLINE ShortHeads(const Attention<T>& all, Size size)
      : all_(all),
        size_(size),
        scale_(1 / std::sqrt(static_cast<T>(size))),
        p_(all.scratch),
        ds_(p_ + kShortSentence * kScoreStride),
        q_lanes_(ds_ + kShortSentence * kScoreStride),
        dout_lanes_(q_lanes_ + kShortSentence * size) {}

  HWY_INLINE bool has_room_for(const HeadBlocks& at) const { return columns_ + at.queries <= kShortSentence; }
  HWY_INLINE void add(const HeadBlocks& at) {
    heads_[count_++] = {at, columns_};
    columns_ += whole_vectors<T>(at.queries);
  }

  /// These two also empty the list.
  HWY_NOINLINE void attend() {
    score();
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA { exponentiate<false>(lanes); });
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA {
      const Vector<T> inverse = io_.load(inverses_ + lanes.column);
      for_keys(lanes, [&](Index i) DEEPNET_LAMBDA { io_.store(hn::Mul(io_.load(p_ + i), inverse), p_ + i); });
    });
    for (const auto& [at, column] : std::span(heads_, count_))
      weigh_rows<RowsAre::queries>(p_ + column, all_.causal, sized(at).of_keys(all_.v),
                                   sized(at).of_queries(all_.out), false);
    count_ = columns_ = 0;
  }

  HWY_NOINLINE void attend_backward(const Matrix<const T>& dout, const HeadGradients<T>& gradients) {
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA {
      turn_into_lanes(sized(lanes.at).of_queries(dout), lanes.first, scale_,
                      dout_lanes_ + lanes.column * size_);
    });
    score();
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA {
      T* ds = ds_ + lanes.column;
      dots_with_lanes(sized(lanes.at).of_keys(all_.v), lanes.keys, dout_lanes_ + lanes.column * size_,
                      [&](Index key, Vector<T> dp)
                          DEEPNET_LAMBDA { io_.store(dp, ds + key * kScoreStride); });
    });
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA { exponentiate<true>(lanes); });
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA {
      const Vector<T> inverse = io_.load(inverses_ + lanes.column);
      const Vector<T> mean = hn::Mul(io_.load(means_ + lanes.column), inverse);
      for_keys(lanes, [&](Index i) DEEPNET_LAMBDA {
        const Vector<T> p = hn::Mul(io_.load(p_ + i), inverse);
        io_.store(p, p_ + i);
        io_.store(flushed<T>(hn::Mul(p, hn::Sub(io_.load(ds_ + i), mean))), ds_ + i);
      });
    });
    for (const auto& [at, column] : std::span(heads_, count_)) {
      const HeadGradients<T> d = gradients.of(sized(at), all_.group);
      weigh_rows<RowsAre::keys>(p_ + column, all_.causal, sized(at).of_queries(dout), d.v, d.accumulate_kv);
      weigh_rows<RowsAre::keys>(ds_ + column, all_.causal, sized(at).of_queries(all_.q), d.k,
                                d.accumulate_kv);
      weigh_rows<RowsAre::queries>(ds_ + column, all_.causal, sized(at).of_keys(all_.k), d.q, d.accumulate_q);
    }
    count_ = columns_ = 0;
  }

 private:
  /// A vector of a head's queries from `first`, which see up to `keys` keys.
  struct Lanes {
    const HeadBlocks& at;
    Index first, column, keys;
  };

  /// Shows the compiler the size, if that is a constant.
  HWY_INLINE HeadBlocks sized(HeadBlocks at) const {
    at.size = size_;
    return at;
  }
  template <typename Visit>
  HWY_INLINE void for_lanes(const Visit& visit) const {
    for (const auto& [at, column] : std::span(heads_, count_)) {
      for (Index first = 0; first < at.queries; first += kLanes<T>)
        visit(Lanes{at, first, column + first, all_.causal ? std::min(at.keys, first + kLanes<T>) : at.keys});
    }
  }
  /// Calls visit(i) with the place of each key's scores, four at a time, and so perhaps for hidden ones too.
  template <typename Visit>
  HWY_INLINE void for_keys(const Lanes& lanes, const Visit& visit) const {
    constexpr int kStep = std::min(4, kShortRows<T>);
    for (Index key = 0; key < lanes.keys; key += kStep) {
      DEEPNET_UNROLL for (int i = 0; i < kStep; ++i) visit(lanes.column + (key + i) * kScoreStride);
    }
  }

  /// Leaves the scores in p_, in units of ln 2, and each query's largest in tops_.
  HWY_INLINE void score() {
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA {
      turn_into_lanes(sized(lanes.at).of_queries(all_.q), lanes.first, scale_ * std::numbers::log2e_v<T>,
                      q_lanes_ + lanes.column * size_);
    });
    for_lanes([&](const Lanes& lanes) DEEPNET_LAMBDA {
      const Vector<T> hidden = splat(-std::numeric_limits<T>::infinity());
      const Vector<T> query =
          hn::Add(lane_numbers(Tag<T>()), splat(static_cast<T>(all_.causal ? lanes.first : lanes.keys)));
      Vector<T> keys_left = hn::Min(query, splat(static_cast<T>(lanes.keys - 1)));
      Vector<T> top = hidden;
      T* p = p_ + lanes.column;
      dots_with_lanes(sized(lanes.at).of_keys(all_.k), lanes.keys, q_lanes_ + lanes.column * size_,
                      [&](Index key, Vector<T> score) DEEPNET_LAMBDA {
                        score = hn::IfThenElse(hn::Lt(keys_left, splat(T{0})), hidden, score);
                        keys_left = hn::Sub(keys_left, splat(T{1}));
                        top = hn::Max(top, score);
                        io_.store(score, p + key * kScoreStride);
                      });
      io_.store(top, tops_ + lanes.column);
    });
  }

  /// Turns the scores into the softmax's numerators, and notes the inverse of their sum. For backward it also
  /// notes their dot product with ds_.
  template <bool kBackward>
  HWY_INLINE void exponentiate(const Lanes& lanes) {
    const Vector<T> top = io_.load(tops_ + lanes.column);
    Vector<T> total = splat(T{0});
    Vector<T> mean = splat(T{0});
    for_keys(lanes, [&](Index i) DEEPNET_LAMBDA {
      const Vector<T> term = exp2_keeping_nan<T>(hn::Sub(io_.load(p_ + i), top));
      io_.store(term, p_ + i);
      total = hn::Add(total, term);
      if constexpr (kBackward) mean = hn::MulAdd(term, io_.load(ds_ + i), mean);
    });
    io_.store(hn::Div(splat(T{1}), total), inverses_ + lanes.column);
    if constexpr (kBackward) io_.store(mean, means_ + lanes.column);
  }

  struct Placed {
    HeadBlocks at;
    Index column;
  };
  static constexpr Whole<T> io_{};
  const Attention<T>& all_;
  const Size size_;  // of a head
  const T scale_;
  T *const p_, *const ds_, *const q_lanes_, *const dout_lanes_;
  Index count_ = 0;
  Index columns_ = 0;
  Placed heads_[kShortSentence / kLanes<T>];
  T tops_[kShortSentence], inverses_[kShortSentence], means_[kShortSentence];
};
