#include "models/layers/attention.hpp"

namespace deepnet {
namespace {

Linear::Part query_part(const AttentionConfig& config) {
  return {.name = "q_proj", .role = Role::query, .gain = config.query_gain};
}

/// Unless a norm follows it, the key's bias adds the same to all of a query's scores, which softmax ignores.
Linear::Part key_part(const AttentionConfig& config) {
  return {
      .name = "k_proj", .role = Role::key, .gain = config.query_gain, .inert_bias = !config.query_key_norm};
}

Linear::Part value_part(const AttentionConfig& config) {
  return {.name = "v_proj", .role = Role::value, .gain = config.value_gain};
}

Index head_size(const AttentionConfig& config) {
  require<UsageError>(config.heads > 0 && config.dim % config.heads == 0,
                      "dim {} does not divide into {} heads", config.dim, config.heads);
  return config.dim / config.heads;
}

}  // namespace

detail::Heads::Heads(const LayerBuilder& builder, const AttentionConfig& config)
    : dim(config.dim),
      count(config.heads),
      size(head_size(config)),
      query_norm(Norm::add(builder.child("q_norm"), config.query_key_norm, dim)),
      key_norm(Norm::add(builder.child("k_norm"), config.query_key_norm, dim)),
      inner_norm(Norm::add(builder.child("inner_attn_ln"), config.inner_norm, dim)),
      out_proj(builder.child("out_proj"), dim, dim, Role::attention_output, config.value_gain) {}

template <Real T>
Columns<T> detail::Heads::normalised(const Norm& norm, Columns<T> x, const Pass<T>& pass) const {
  if (!norm) return x;
  return {norm(x.matrix.cols() == dim ? x.matrix : slice(x.matrix, 1, x.first, dim), pass)};
}

SelfAttention::SelfAttention(const LayerBuilder& builder, const AttentionConfig& config, Mask mask)
    : qkv_(builder, config.dim, config.dim, {query_part(config), key_part(config), value_part(config)}),
      heads_(builder, config),
      mask_(mask) {}

template <Real T>
Var<T> SelfAttention::operator()(Var<T> x, Offsets sentences, const Pass<T>& pass, detail::KvCache<T>* cache,
                                 detail::RunningMean* entropy) const {
  const Var<T> qkv = qkv_(x, pass);  // [tokens, 3·dim]
  const Columns<T> q = heads_.normalised<T>(heads_.query_norm, {qkv, 0}, pass);
  const Columns<T> k = heads_.normalised<T>(heads_.key_norm, {qkv, heads_.dim}, pass);
  const Columns<T> v{qkv, 2 * heads_.dim};
  if (cache != nullptr) {
    cache->append(k, v, heads_.dim);
    return heads_.project(cache->attend(q, heads_.count, heads_.size), pass);
  }
  const AttentionPattern pattern{.heads = heads_.count,
                                 .head_size = heads_.size,
                                 .queries = sentences,
                                 .keys = sentences,
                                 .causal = mask_ == Mask::causal};
  if (entropy != nullptr) detail::add_attention_entropy(q, k, pattern, *entropy);
  return heads_.project(attention(q, k, v, pattern), pass);
}

CrossAttention::CrossAttention(const LayerBuilder& builder, const AttentionConfig& config)
    : q_(builder, config.dim, config.dim, {query_part(config)}),
      kv_(builder, config.dim, config.dim, {key_part(config), value_part(config)}),
      heads_(builder, config) {}

template <Real T>
Var<T> CrossAttention::operator()(Var<T> x, Offsets sentences, Var<T> memory, Offsets memory_sentences,
                                  const Pass<T>& pass, detail::KvCache<T>* cache,
                                  detail::RunningMean* entropy) const {
  const AttentionPattern pattern{
      .heads = heads_.count, .head_size = heads_.size, .queries = sentences, .keys = memory_sentences};
  const Columns<T> q = heads_.normalised<T>(heads_.query_norm, {q_(x, pass)}, pass);
  // While decoding, the memory's keys and values are those of the first step.
  if (cache != nullptr && !cache->empty()) {
    const Var<T> kv = cache->on(x.tape(), heads_.dim);
    return heads_.project(attention<T>(q, {kv, 0}, {kv, heads_.dim}, pattern), pass);
  }
  const Var<T> kv = kv_(memory, pass);  // [source tokens, 2·dim]
  const Columns<T> k = heads_.normalised<T>(heads_.key_norm, {kv, 0}, pass);
  const Columns<T> v{kv, heads_.dim};
  if (cache != nullptr) cache->append(k, v, heads_.dim);
  if (entropy != nullptr) detail::add_attention_entropy(q, k, pattern, *entropy);
  return heads_.project(attention(q, k, v, pattern), pass);
}

template Var<float> SelfAttention::operator()(Var<float>, Offsets, const Pass<float>&,
                                              detail::KvCache<float>*, detail::RunningMean*) const;
template Var<double> SelfAttention::operator()(Var<double>, Offsets, const Pass<double>&,
                                               detail::KvCache<double>*, detail::RunningMean*) const;
template Var<float> CrossAttention::operator()(Var<float>, Offsets, Var<float>, Offsets, const Pass<float>&,
                                               detail::KvCache<float>*, detail::RunningMean*) const;
template Var<double> CrossAttention::operator()(Var<double>, Offsets, Var<double>, Offsets,
                                                const Pass<double>&, detail::KvCache<double>*,
                                                detail::RunningMean*) const;

}  // namespace deepnet
