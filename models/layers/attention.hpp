#pragma once

// Multi-head attention: out_proj(softmax(q kᵀ / √head_size) v), for each sentence and head.

#include "models/layers/kv_cache.hpp"
#include "models/layers/linear.hpp"
#include "models/layers/norm.hpp"
#include "ops/positions.hpp"

namespace deepnet {

struct AttentionConfig {
  Index dim = 0;
  Index heads = 1;
  double query_gain = 1;                     ///< on the initial deviation of Q and K
  double value_gain = 1;                     ///< and of V and O
  std::optional<NormKind> query_key_norm{};  ///< on the whole Q and K projections
  std::optional<NormKind> inner_norm{};      ///< before out_proj
  Index kv_heads = 0;   ///< if fewer than `heads`, each serves a group of them; 0 for as many
  bool rotary = false;  ///< whether a SelfAttention is called with a Rotation
  Index window =
      0;  ///< if above 0, a SelfAttention sees a token and the window − 1 before it, under any mask
  bool norm_each_head = false;  ///< query_key_norm acts on each head alone, with one gain for all
  Index head_size = 0;          ///< 0 for dim / heads
  bool qkv_biases = false;      ///< Q, K and V have biases, whatever the builder says
  double score_scale = 1;       ///< a further factor on q kᵀ
};

/// Where an attention notes what it attends to. Either may be null.
struct AttentionNotes {
  MeanSum* entropy = nullptr;              ///< each query's is added to it
  std::vector<double>* weights = nullptr;  ///< receives first_attention_weights()
};

namespace detail {

/// What both kinds of attention do after their projections to Q, K and V.
struct Heads {
  Heads(const LayerBuilder& builder, const AttentionConfig& config);

  /// The queries, or the keys, among the columns of a projection: under their norm, if there is one,
  /// and with any factor on the scores.
  template <Real T>
  Columns<T> queries(Columns<T> x, const Pass<T>& pass) const;
  template <Real T>
  Columns<T> keys(Columns<T> x, const Pass<T>& pass) const;
  AttentionPattern pattern(Offsets queries, Offsets keys, bool causal = false, Index window = 0) const {
    return {count, size, queries, keys, causal || window > 0, count / kv_count, window};
  }
  template <Real T>
  Var<T> project(Var<T> mixed, const Pass<T>& pass) const {
    return out_proj(inner_norm(mixed, pass), pass);
  }

  Index count, size, dim, kv_count, kv_dim;  // dim is that of all the queries
  bool norm_each_head;
  double score_scale;
  Norm query_norm, key_norm, inner_norm;
  Linear out_proj;
};

}  // namespace detail

/// Each token attends to the tokens of its own sentence.
class SelfAttention {
 public:
  /// Under `causal`, a token sees only itself and those before it.
  enum class Mask { none, causal };
  SelfAttention(const LayerBuilder& builder, const AttentionConfig& config, Mask mask = Mask::none);

  /// x: [tokens, dim] → [tokens, dim]. While decoding, `cache` holds the earlier keys and values.
  template <Real T>
  Var<T> operator()(Var<T> x, Offsets sentences, const Pass<T>& pass, const Rotation<T>& rotation = {},
                    KvCache<T>* cache = nullptr, AttentionNotes notes = {}) const;

 private:
  Linear qkv_;
  detail::Heads heads_;
  Mask mask_;
  bool rotary_;
  Index window_;
};

/// Each token of sentence i attends to sentence i of a memory, such as the encoder's output.
class CrossAttention {
 public:
  CrossAttention(const LayerBuilder& builder, const AttentionConfig& config);

  /// x: [tokens, dim], memory: [source tokens, dim] → [tokens, dim]
  template <Real T>
  Var<T> operator()(Var<T> x, Offsets sentences, Var<T> memory, Offsets memory_sentences, const Pass<T>& pass,
                    KvCache<T>* cache = nullptr, AttentionNotes notes = {}) const;

 private:
  Linear q_, kv_;
  detail::Heads heads_;
};

}  // namespace deepnet
