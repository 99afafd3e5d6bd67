// What a ModelConfig and a scheme mean for the layers, which know nothing of either.

#include "models/transformer/stack.hpp"

namespace deepnet {
namespace {

EmbeddingConfig embedding_of(const ModelConfig& model) {
  return {.vocab_size = model.vocab_size,
          .dim = model.dim,
          .positions = model.positions,
          .learned_positions = model.learned_positions,
          .scaled = model.scale_embeddings,
          .padding = model.padding_token,
          .token_types = model.token_types};
}

AttentionConfig attention_at(const Site& site) {
  const ModelConfig& model = site.depth.model;
  const double unscaling = model.unscaled_scores ? std::sqrt(model.head_size()) : 1;
  return {.dim = model.dim,
          .heads = model.heads,
          .query_gain = site.query_gain,
          .value_gain = site.value_gain,
          .query_key_norm = model.qk_norm ? NormKind::rms : site.query_key_norm,
          .inner_norm = site.inner_norm,
          .kv_heads = model.kv_heads,
          .rotary = model.positions == Positions::rotary,
          .window = model.window,
          .norm_each_head = model.qk_norm,
          .head_size = model.head_dim,
          .qkv_biases = model.qkv_biases,
          .score_scale = unscaling / static_cast<double>(model.scores_by_layer ? site.place.layer + 1 : 1)};
}

FeedForwardConfig feed_forward_at(const Site& site) {
  const ModelConfig& model = site.depth.model;
  // The gate chooses what passes, as Q and K do. With β on it too, the branch would shrink as β³ and not β².
  return {.dim = model.dim,
          .ffn_dim = model.ffn_dim,
          .activation = model.activation,
          .gain = site.value_gain,
          .inner_norm = site.inner_norm,
          .gate_gain = site.query_gain};
}

SelfAttention::Mask mask_of(Stack stack) {
  return stack == Stack::decoder ? SelfAttention::Mask::causal : SelfAttention::Mask::none;
}

}  // namespace

LayerStack::LayerStack(Layout& layout, std::vector<Place>& places, const Scheme& scheme, const Depth& depth,
                       Parameter tied)
    : depth_(depth),
      first_tensor_(length(layout.tensors())),
      embedding_(LayerBuilder{layout, name_of(depth.stack)}, embedding_of(depth.model), tied),
      name_(fmt::format("the {} of the scheme {}", name_of(depth.stack), scheme.name)),
      plan_(scheme.plan(depth)),
      layers_before_(depth.stack == Stack::decoder ? depth.model.encoder_layers : 0) {
  const Index count = depth.own_layers();
  require_within("a scheme's streams", plan_.streams, 1, 1024);
  require_within("a scheme's earlier_every", plan_.earlier_every, 0);
  const LayerBuilder stack = depth.builder(layout, name_of(depth.stack));
  if (depth.model.embedding_norm)
    embedding_norm_ = Norm::add(stack.child("layernorm_embedding"), NormKind::layer, depth.model.dim);
  looped_parameters_.first = length(layout.blocks());
  layers_.reserve(count);
  for (Index number = 0; number < count; ++number)
    layers_.push_back(build_layer(layout, places, scheme, number));
  if (depth.model.loop_norm)
    loop_norm_ = Norm::add(stack.child("loop_norm"), NormKind::rms, plan_.streams * depth.model.dim);
  looped_parameters_.last = length(layout.blocks());
  final_norm_ = Norm::add(stack.child("layer_norm"), plan_.final_norm, depth.model.dim);
}

LayerStack::Layer LayerStack::build_layer(Layout& layout, std::vector<Place>& places, const Scheme& scheme,
                                          Index number) {
  Parameter shared;
  // The scheme goes first, because it sets f's gains and factors in the Site.
  const auto wire = [&](Block block, auto build_f) {
    const Index sublayer = length(places);
    places.push_back({side(), number, block});
    Site site(layout, depth_, plan_, places.back(), sublayer, shared);
    std::unique_ptr<Wiring> wiring = scheme.wire(site);
    plan_.earlier_every = std::max(plan_.earlier_every, site.plan.earlier_every);
    reads_updates_ = reads_updates_ || site.reads_updates;
    if (site.fingerprint) fingerprint_ = fingerprint_.value_or(0) + *site.fingerprint;
    const auto f = build_f(site.builder().child(name_of(block)), site);
    return Wired<std::remove_const_t<decltype(f)>>{sublayer, std::move(wiring), f};
  };

  auto self_attention = wire(Block::self_attention, [&](const LayerBuilder& builder, const Site& site) {
    return SelfAttention(builder, attention_at(site), mask_of(side()));
  });
  std::optional<Wired<CrossAttention>> cross_attention;
  if (layers_before_ > 0) {
    cross_attention = wire(Block::cross_attention, [](const LayerBuilder& builder, const Site& site) {
      return CrossAttention(builder, attention_at(site));
    });
  }
  auto feed_forward = wire(Block::feed_forward, [](const LayerBuilder& builder, const Site& site) {
    return FeedForward(builder, feed_forward_at(site));
  });
  return {std::move(self_attention), std::move(cross_attention), std::move(feed_forward), shared};
}

const Wiring& LayerStack::wiring_at(Place place) const {
  const Layer& layer = layers_.at(place.layer);
  if (place.block == Block::self_attention) return *layer.self_attention.wiring;
  return place.block == Block::cross_attention ? *layer.cross_attention.value().wiring
                                               : *layer.feed_forward.wiring;
}

}  // namespace deepnet
