#include "models/layers/kv_cache.hpp"

#include "ops/kernels/kernels.hpp"

namespace deepnet {

template <Real T>
void KvCache<T>::append(Columns<T> k, Columns<T> v, Index dim) {
  rows_.reserve(expected_tokens * 2 * dim);
  for (Index r = 0; r < k.matrix.rows(); ++r) {
    for (const Columns<T>& part : {k, v}) {
      const T* start = part.matrix.value().row(r) + part.first;
      rows_.insert(rows_.end(), start, start + dim);
    }
  }
}

template <Real T>
Var<T> KvCache<T>::attend(Columns<T> q, const AttentionPattern& pattern) const {
  Tape<T>& tape = q.matrix.tape();
  const Var<T> y = tape.make("attention", {q.matrix.rows(), pattern.heads * pattern.head_size}, {q.matrix});
  const auto rows_seen_by = [&](Index query) {
    const Offsets rows = history[query];
    return pattern.window > 0 ? rows.last(std::min(pattern.window, length(rows))) : rows;
  };
  const Index longest = length(std::ranges::max(history, {}, &Offsets::size));
  T* scratch = tape.scratch(kernels::cached_query_scratch(longest)).data();
  for (Index r = 0; r < y.rows(); ++r) {
    const Offsets rows = rows_seen_by(r);
    const Offsets later = rows_seen_by(std::min(r + 3, y.rows() - 1));
    const kernels::CachedQuery<T> query{.q = q.matrix.value().row(r) + q.first,
                                        .cache = rows_.data(),
                                        .rows = rows,
                                        .heads = pattern.heads,
                                        .head_size = pattern.head_size,
                                        .scratch = scratch,
                                        .later_rows = later.size() >= rows.size() ? later : rows,
                                        .group = pattern.group};
    kernels::fastest<T>().attend_cached(query, y.value().row(r));
  }
  return y;
}

template class KvCache<float>;
template class KvCache<double>;

}  // namespace deepnet
