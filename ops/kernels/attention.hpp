#pragma once

// What the attention kernels are given.

#include <cstdint>

#include "engine/division.hpp"
#include "ops/kernels/matrix.hpp"

namespace deepnet::kernels {

/// The most queries, and keys, of a sentence whose scores all fit the first-level cache.
inline constexpr Index kShortSentence = 64;
/// Up to this window, each query takes its own dot products. Past it, blocks are faster.
inline constexpr Index kWidestNarrowWindow = 8;
/// The most queries, and keys, in a block of a longer sentence.
inline constexpr Index kBlockQueries = 96;
inline constexpr Index kBlockKeys = 256;

/// One attention head on one sentence.
template <Real T>
struct Head {
  Matrix<const T> q, k, v;
  bool causal = false;
  T* scratch = nullptr;
  Index window = 0;  ///< only if causal

  /// The keys that a query sees.
  Range keys_of(Index query) const {
    return {window > 0 ? std::max<Index>(0, query + 1 - window) : 0, causal ? query + 1 : k.rows};
  }
};

/// Where one head of one sentence lies in the matrices over all heads and tokens.
struct HeadBlocks {
  Index first_query, queries, first_key, keys, head, key_head, size;

  template <typename T>
  Matrix<T> of_queries(const Matrix<T>& all) const {
    return all.block(first_query, head * size, queries, size);
  }
  template <typename T>
  Matrix<T> of_keys(const Matrix<T>& all) const {
    return all.block(first_key, key_head * size, keys, size);
  }
};

/// out = softmax(q kᵀ / √head_size) v, for each head of each sentence. The rows of all four are contiguous.
template <Real T>
struct Attention {
  Matrix<const T> q, k, v;
  Matrix<T> out;
  std::span<const std::int32_t> queries, keys;  ///< each sentence's first row, and last the number of rows
  Index heads = 1;
  Index head_size = 0;
  Index group = 1;  ///< so many heads in a row share one head of the keys and values
  bool causal = false;
  Index window = 0;
  T* scratch = nullptr;  ///< scratch_size() numbers
  T* notes = nullptr;    ///< notes_size() numbers, written by forward

  /// The kernel that suits a sentence.
  enum class Way { band, at_once, blocks };
  Way way(const HeadBlocks& at) const {
    if (window > 0 && window <= kWidestNarrowWindow) return Way::band;
    const bool is_short = std::max(at.queries, at.keys) <= kShortSentence;
    return is_short && (window == 0 || window >= at.keys) ? Way::at_once : Way::blocks;
  }

  Index sentences() const { return length(queries) - 1; }
  HeadBlocks blocks(Index sentence, Index head) const {
    return {queries[sentence],
            queries[sentence + 1] - queries[sentence],
            keys[sentence],
            keys[sentence + 1] - keys[sentence],
            head,
            group == 1 ? head : head / group,
            head_size};
  }
  Head<T> head(const HeadBlocks& at) const {
    return {at.of_queries(q), at.of_keys(k), at.of_keys(v), causal, scratch, window};
  }

  /// A sentence in blocks keeps two numbers for each query and head, of which backward makes its softmax.
  Index notes_size() const {
    for (Index s = 0; s < sentences(); ++s) {
      if (way(blocks(s, 0)) == Way::blocks) return 2 * heads * q.rows;
    }
    return 0;
  }
  T* notes_of(const HeadBlocks& at) const {
    return notes + 2 * (heads * at.first_query + at.head * at.queries);
  }
  Index scratch_size() const {
    const Index padded = round_up(head_size, kMostLanes);
    if (notes == nullptr) return 2 * kShortSentence * (kShortSentence + kMostLanes + head_size);
    return 2 * kBlockQueries * (kBlockKeys + kMostLanes) + 3 * kBlockKeys * padded + q.rows;
  }
};

template <Real T>
struct HeadGradients {
  Matrix<T> q, k, v;
  bool accumulate_q = true;
  bool accumulate_kv = true;

  /// One head's part, of the gradients of all.
  HeadGradients of(const HeadBlocks& at, Index group) const {
    const bool follows_its_group = at.head != at.key_head * group;
    return {at.of_queries(q), at.of_keys(k), at.of_keys(v), accumulate_q, accumulate_kv || follows_its_group};
  }
};

/// One query's heads over the listed rows of a cache, each of which is a key followed by its value.
template <Real T>
struct CachedQuery {
  const T* q = nullptr;
  const T* cache = nullptr;
  std::span<const std::int32_t> rows;
  Index heads = 0;
  Index head_size = 0;
  T* scratch = nullptr;                             ///< cached_query_scratch() numbers
  std::span<const std::int32_t> later_rows = rows;  ///< a hint: as many rows, which a later query will read
  Index group = 1;  ///< so many heads in a row share one head of the keys and values
};

/// A weight for each row, padded to whole vectors.
inline Index cached_query_scratch(Index rows) { return rows + kMostLanes; }

}  // namespace deepnet::kernels
