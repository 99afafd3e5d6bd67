// Attention: each head of each sentence by the kernel that suits it, and one query over a cache.

/// Calls attend_short(heads) for the heads of short sentences, several at a time, and attend_other(blocks)
/// for each of the rest.
template <typename T, typename Short, typename Other>
HWY_INLINE void for_each_head(const Attention<T>& a, const Short& attend_short, const Other& attend_other) {
  with_constant<T, 8>(a.head_size, [&](auto size) DEEPNET_LAMBDA {
    ShortHeads<T, decltype(size)> waiting(a, size);
    for (Index sentence = 0; sentence < a.sentences(); ++sentence) {
      for (Index head = 0; head < a.heads; ++head) {
        const HeadBlocks at = a.blocks(sentence, head);
        if (at.queries == 0) break;
        if (a.way(at) != Attention<T>::Way::at_once) {
          attend_other(at);
          continue;
        }
        if (!waiting.has_room_for(at)) attend_short(waiting);
        waiting.add(at);
      }
    }
    attend_short(waiting);
  });
}

template <typename T>
void attend(const Attention<T>& a) {
  for_each_head(
      a, [&](auto& heads) DEEPNET_LAMBDA { heads.attend(); },
      [&](const HeadBlocks& at) DEEPNET_LAMBDA {
        if (a.way(at) == Attention<T>::Way::band) return attend_in_band(a.head(at), at.of_queries(a.out));
        attend_in_blocks(a.head(at), a.notes_of(at), at.of_queries(a.out));
      });
}

template <typename T>
void attend_backward(const Attention<T>& a, const Matrix<const T> dout, const HeadGradients<T>& d) {
  for_each_head(
      a, [&](auto& heads) DEEPNET_LAMBDA { heads.attend_backward(dout, d); },
      [&](const HeadBlocks& at) DEEPNET_LAMBDA {
        if (a.way(at) == Attention<T>::Way::band)
          return attend_in_band_backward(a.head(at), at.of_queries(dout), d.of(at, a.group));
        attend_in_blocks_backward<T>(a.head(at), a.notes_of(at), at.of_queries(a.out), at.of_queries(dout),
                                     d.of(at, a.group));
      });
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
