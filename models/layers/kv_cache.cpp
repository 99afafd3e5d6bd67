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
  const Index seen = pattern.window > 0 ? std::min(pattern.window, history.cols()) : history.cols();
  const auto rows_seen_by = [&](Index query) {
    return std::span(history.row(query), history.cols()).last(seen);
  };
  T* scratch = tape.scratch(kernels::cached_query_scratch(seen)).data();
  for (Index r = 0; r < y.rows(); ++r) {
    const kernels::CachedQuery<T> query{.q = q.matrix.value().row(r) + q.first,
                                        .cache = rows_.data(),
                                        .rows = rows_seen_by(r),
                                        .heads = pattern.heads,
                                        .head_size = pattern.head_size,
                                        .scratch = scratch,
                                        .later_rows = rows_seen_by(std::min(r + 3, y.rows() - 1)),
                                        .group = pattern.group};
    kernels::fastest<T>().attend_cached(query, y.value().row(r));
  }
  return y;
}

template class KvCache<float>;
template class KvCache<double>;

}  // namespace deepnet
