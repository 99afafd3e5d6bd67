#include "models/branch.hpp"

#include "ops/elementary.hpp"
#include "ops/kernels/kernels.hpp"

namespace deepnet::detail {

Branch::Branch(Layout& layout, const Site& site, Index sublayer)
    : block_(site.place.block),
      sublayer_(sublayer),
      dim_(site.depth.model.dim),
      heads_(site.depth.model.heads),
      gelu_(site.depth.model.activation == "gelu") {
  const std::string prefix = site.layer_prefix() + name_of(block_) + ".";
  using Part = std::pair<const char*, double>;  // a name and a gain
  // Xavier's rule is applied to each part by itself, also where the parts share one matrix.
  const auto project = [&](std::initializer_list<Part> parts, Index in, Index out) {
    const double xavier = std::sqrt(2 / static_cast<double>(in + out));
    std::vector<TensorInfo> weights;
    std::vector<TensorInfo> biases;
    for (const auto& [name, gain] : parts) {
      weights.push_back({prefix + name + ".weight", {out, in}, 0, gain * xavier, sublayer});
      biases.push_back({prefix + name + ".bias", {out}, 0, 0, sublayer});
    }
    return Projection{layout.add(std::move(weights)), layout.add(std::move(biases))};
  };
  const auto norm_if = [&](std::optional<NormKind> kind, const char* name, Index width) {
    return kind ? add_norm(layout, prefix + name, *kind, width, sublayer) : Norm{};
  };

  if (block_ == Block::feed_forward) {
    const Index hidden = site.depth.model.ffn_dim;
    first_ = project({{"fc1", site.value_gain}}, dim_, hidden);
    inner_norm_ = norm_if(site.inner_norm, "ffn_layernorm", hidden);
    last_ = project({{"fc2", site.value_gain}}, hidden, dim_);
    return;
  }
  const Part q{"q_proj", site.query_gain};
  const Part k{"k_proj", site.query_gain};
  const Part v{"v_proj", site.value_gain};
  if (block_ == Block::self_attention) {
    first_ = project({q, k, v}, dim_, dim_);
  } else {
    first_ = project({q}, dim_, dim_);
    memory_ = project({k, v}, dim_, dim_);
  }
  query_norm_ = norm_if(site.query_key_norm, "q_norm", dim_);
  key_norm_ = norm_if(site.query_key_norm, "k_norm", dim_);
  inner_norm_ = norm_if(site.inner_norm, "inner_attn_ln", dim_);
  last_ = project({{"out_proj", site.value_gain}}, dim_, dim_);
}

template <Real T>
Var<T> Branch::Projection::operator()(Var<T> x, const Pass<T>& pass, bool relu) const {
  const Var<T> w = pass[weight];
  const Var<T> b = pass[bias];
  return relu ? linear_relu(x, w, b) : linear(x, w, b);
}

template <Real T>
Var<T> Branch::operator()(Var<T> x, const Context<T>& context) const {
  Var<T> hidden;
  switch (block_) {
    case Block::self_attention:
      hidden = self_attention(x, context);
      break;
    case Block::cross_attention:
      hidden = cross_attention(x, context);
      break;
    case Block::feed_forward:
      hidden = gelu_ ? gelu(first_(x, context.pass)) : first_(x, context.pass, true);
      break;
  }
  return last_(context.normalise(inner_norm_, {.branch = hidden}), context.pass);
}

template <Real T>
Var<T> Branch::self_attention(Var<T> x, const Context<T>& context) const {
  const Var<T> qkv = first_(x, context.pass);  // [tokens, 3·dim]
  const Columns<T> q = normalised<T>(query_norm_, {qkv, 0}, context);
  const Columns<T> k = normalised<T>(key_norm_, {qkv, dim_}, context);
  const Columns<T> v{qkv, 2 * dim_};
  if (context.cache == nullptr) {
    return attention(q, k, v, {heads_, dim_ / heads_, context.sentences, context.sentences, context.causal});
  }
  remember(k, v, *context.cache);
  return attend_to_history(q, *context.cache);
}

template <Real T>
Var<T> Branch::cross_attention(Var<T> x, const Context<T>& context) const {
  const AttentionPattern pattern{heads_, dim_ / heads_, context.sentences, context.memory_sentences};
  const Columns<T> q = normalised<T>(query_norm_, {first_(x, context.pass)}, context);
  if (context.cache == nullptr || context.cache->rows[sublayer_].empty()) {
    const Var<T> kv = memory_(context.memory, context.pass);  // [source tokens, 2·dim]
    const Columns<T> k = normalised<T>(key_norm_, {kv, 0}, context);
    if (context.cache == nullptr) return attention(q, k, {kv, dim_}, pattern);
    remember(k, {kv, dim_}, *context.cache);
  }
  const Var<T> kv =
      x.tape().borrow("cache", {context.cache->rows[sublayer_].data(), {context.memory.rows(), 2 * dim_}});
  return attention<T>(q, {kv, 0}, {kv, dim_}, pattern);
}

template <Real T>
Columns<T> Branch::normalised(const Norm& norm, Columns<T> x, const Context<T>& context) const {
  if (!norm) return x;
  return {context.normalise(
      norm, {.branch = x.matrix.cols() == dim_ ? x.matrix : slice(x.matrix, 1, x.first, dim_)})};
}

template <Real T>
void Branch::remember(Columns<T> k, Columns<T> v, DecoderCache<T>& cache) const {
  std::vector<T>& rows = cache.rows[sublayer_];
  for (Index r = 0; r < k.matrix.rows(); ++r) {
    for (const Columns<T>& part : {k, v}) {
      const T* start = part.matrix.value().row(r) + part.first;
      rows.insert(rows.end(), start, start + dim_);
    }
  }
}

template <Real T>
Var<T> Branch::attend_to_history(Columns<T> q, const DecoderCache<T>& cache) const {
  Tape<T>& tape = q.matrix.tape();
  const Var<T> y = tape.make("attention", {q.matrix.rows(), dim_}, {q.matrix});
  const Index steps = cache.history.cols();
  T* scratch = tape.scratch(steps).data();
  for (Index r = 0; r < y.rows(); ++r) {
    kernels::fastest<T>().attend_cached(
        {q.matrix.value().row(r) + q.first, cache.rows[sublayer_].data(),
         std::span(cache.history.row(r), steps), heads_, dim_ / heads_, scratch},
        y.value().row(r));
  }
  return y;
}

template Var<float> Branch::operator()(Var<float>, const Context<float>&) const;
template Var<double> Branch::operator()(Var<double>, const Context<double>&) const;

}  // namespace deepnet::detail
