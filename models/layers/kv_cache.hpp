#pragma once

#include <vector>

#include "ops/fused.hpp"

namespace deepnet {

/// The keys and values that one attention layer has seen while decoding, so that each step after the
/// prompts feeds only one new token for each hypothesis.
template <Real T>
class KvCache {
 public:
  bool empty() const { return rows_.empty(); }
  /// Adds a row for each token: `dim` columns of its key, then as many of its value.
  void append(Columns<T> k, Columns<T> v, Index dim);
  /// All the rows, [tokens, 2·dim], without copying.
  Var<T> on(Tape<T>& tape, Index dim) {
    return tape.borrow("cache", {rows_.data(), {length(rows_) / (2 * dim), 2 * dim}});
  }
  /// Query i attends to the rows that history[i] lists, with the pattern's heads.
  Var<T> attend(Columns<T> q, const AttentionPattern& pattern) const;

  /// For each hypothesis, the rows that hold its tokens, this step's included. Reordering a
  /// beam moves these numbers, and never the keys and values.
  std::span<const Offsets> history;
  /// Room is made for so many at the start, which costs no memory until it is used.
  Index expected_tokens = 0;

 private:
  std::vector<T> rows_;
};

}  // namespace deepnet
