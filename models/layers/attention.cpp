#include "models/layers/attention.hpp"

namespace deepnet {
namespace {

Index head_size(const AttentionConfig& config) {
  if (config.head_size > 0) return config.head_size;
  require<UsageError>(config.heads > 0 && config.dim % config.heads == 0,
                      "dim {} does not divide into {} heads", config.dim, config.heads);
  return config.dim / config.heads;
}

Index kv_heads(const AttentionConfig& config) {
  if (config.kv_heads == 0) return config.heads;
  require<UsageError>(config.kv_heads > 0 && config.heads % config.kv_heads == 0,
                      "{} heads do not divide among {} kv-heads", config.heads, config.kv_heads);
  return config.kv_heads;
}

Linear::Part query_part(const AttentionConfig& config) {
  return {.name = "q_proj",
          .role = Role::query,
          .gain = config.query_gain,
          .out = config.heads * head_size(config)};
}

LayerBuilder for_qkv(LayerBuilder builder, const AttentionConfig& config) {
  builder.biases = builder.biases || config.qkv_biases;
  return builder;
}

/// Unless a norm or a rotation follows it, the key's bias adds the same to all of a query's scores, which
/// softmax ignores.
Linear::Part key_part(const AttentionConfig& config, bool rotated) {
  return {.name = "k_proj",
          .role = Role::key,
          .gain = config.query_gain,
          .inert_bias = !config.query_key_norm && !rotated,
          .out = kv_heads(config) * head_size(config)};
}

Linear::Part value_part(const AttentionConfig& config) {
  return {.name = "v_proj",
          .role = Role::value,
          .gain = config.value_gain,
          .out = kv_heads(config) * head_size(config)};
}

/// `width` columns of x, under a norm that takes `normed` of them at a time.
template <Real T>
Columns<T> normalised(const Norm& norm, Columns<T> x, Index width, Index normed, const Pass<T>& pass) {
  if (!norm) return x;
  const Var<T> own = x.matrix.cols() == width ? x.matrix : slice(x.matrix, 1, x.first, width);
  if (normed == width) return {norm(own, pass)};
  return {reshape(norm(reshape(own, {own.size() / normed, normed}), pass), own.shape())};
}

template <Real T>
void take_notes(Columns<T> q, Columns<T> k, const AttentionPattern& pattern, AttentionNotes notes) {
  if (notes.entropy != nullptr) add_attention_entropy(q, k, pattern, *notes.entropy);
  if (notes.weights != nullptr) *notes.weights = first_attention_weights(q, k, pattern);
}

}  // namespace

detail::Heads::Heads(const LayerBuilder& builder, const AttentionConfig& config)
    : count(config.heads),
      size(head_size(config)),
      dim(count * size),
      kv_count(kv_heads(config)),
      kv_dim(kv_count * size),
      norm_each_head(config.norm_each_head),
      score_scale(config.score_scale),
      query_norm(Norm::add(builder.child("q_norm"), config.query_key_norm, norm_each_head ? size : dim)),
      key_norm(Norm::add(builder.child("k_norm"), config.query_key_norm, norm_each_head ? size : kv_dim)),
      inner_norm(Norm::add(builder.child("inner_attn_ln"), config.inner_norm, dim)),
      out_proj(builder.child("out_proj"), dim, config.dim, Role::attention_output, config.value_gain) {}

template <Real T>
Columns<T> detail::Heads::queries(Columns<T> x, const Pass<T>& pass) const {
  const Columns<T> q = normalised(query_norm, x, dim, norm_each_head ? size : dim, pass);
  if (score_scale == 1) return q;
  return {residual<T>({.branch = slice(q.matrix, 1, q.first, dim), .branch_scale = score_scale})};
}

template <Real T>
Columns<T> detail::Heads::keys(Columns<T> x, const Pass<T>& pass) const {
  return normalised(key_norm, x, kv_dim, norm_each_head ? size : kv_dim, pass);
}

SelfAttention::SelfAttention(const LayerBuilder& builder, const AttentionConfig& config, Mask mask)
    : qkv_(for_qkv(builder, config), config.dim, config.dim,
           {query_part(config), key_part(config, config.rotary), value_part(config)}),
      heads_(builder, config),
      mask_(mask),
      rotary_(config.rotary),
      window_(config.window) {}

template <Real T>
Var<T> SelfAttention::operator()(Var<T> x, Offsets sentences, const Pass<T>& pass,
                                 const Rotation<T>& rotation, KvCache<T>* cache, AttentionNotes notes) const {
  require(rotary_ == static_cast<bool>(rotation),
          "self-attention takes a Rotation if it is rotary, and only then");
  Var<T> qkv = qkv_(x, pass);  // [tokens, dim + 2·kv_dim]
  // The rotation comes after any norms. With none, the queries and the keys turn in one pass.
  if (rotation && !heads_.query_norm) qkv = rotation(qkv, heads_.count + heads_.kv_count);
  Columns<T> q = heads_.queries<T>({qkv, 0}, pass);
  Columns<T> k = heads_.keys<T>({qkv, heads_.dim}, pass);
  const Columns<T> v{qkv, heads_.dim + heads_.kv_dim};
  if (rotation && heads_.query_norm) {
    q = {rotation(q.matrix, heads_.count)};
    k = {rotation(k.matrix, heads_.kv_count)};
  }

  const AttentionPattern pattern = heads_.pattern(sentences, sentences, mask_ == Mask::causal, window_);
  if (cache != nullptr) {
    const bool reads_prompts = cache->empty();  // which have nothing before them
    cache->append(k, v, heads_.kv_dim);
    if (!reads_prompts) return heads_.project(cache->attend(q, pattern), pass);
  }
  take_notes(q, k, pattern, notes);
  return heads_.project(attention(q, k, v, pattern), pass);
}

CrossAttention::CrossAttention(const LayerBuilder& builder, const AttentionConfig& config)
    : q_(for_qkv(builder, config), config.dim, config.dim, {query_part(config)}),
      kv_(for_qkv(builder, config), config.dim, config.dim, {key_part(config, false), value_part(config)}),
      heads_(builder, config) {}

template <Real T>
Var<T> CrossAttention::operator()(Var<T> x, Offsets sentences, Var<T> memory, Offsets memory_sentences,
                                  const Pass<T>& pass, KvCache<T>* cache, AttentionNotes notes) const {
  const AttentionPattern pattern = heads_.pattern(sentences, memory_sentences);
  const Columns<T> q = heads_.queries<T>({q_(x, pass)}, pass);
  // While decoding, the memory's keys and values are those of the first step.
  if (cache != nullptr && !cache->empty()) {
    const Var<T> kv = cache->on(x.tape(), heads_.kv_dim);
    return heads_.project(attention<T>(q, {kv, 0}, {kv, heads_.kv_dim}, pattern), pass);
  }
  const Var<T> kv = kv_(memory, pass);  // [source tokens, 2·kv_dim]
  const Columns<T> k = heads_.keys<T>({kv, 0}, pass);
  const Columns<T> v{kv, heads_.kv_dim};
  if (cache != nullptr) cache->append(k, v, heads_.kv_dim);
  take_notes(q, k, pattern, notes);
  return heads_.project(attention(q, k, v, pattern), pass);
}

template Var<float> SelfAttention::operator()(Var<float>, Offsets, const Pass<float>&, const Rotation<float>&,
                                              KvCache<float>*, AttentionNotes) const;
template Var<double> SelfAttention::operator()(Var<double>, Offsets, const Pass<double>&,
                                               const Rotation<double>&, KvCache<double>*,
                                               AttentionNotes) const;
template Var<float> CrossAttention::operator()(Var<float>, Offsets, Var<float>, Offsets, const Pass<float>&,
                                               KvCache<float>*, AttentionNotes) const;
template Var<double> CrossAttention::operator()(Var<double>, Offsets, Var<double>, Offsets,
                                                const Pass<double>&, KvCache<double>*, AttentionNotes) const;

}  // namespace deepnet
