#include "models/block.hpp"

namespace deepnet::detail {

Index kv_heads_of(const ModelConfig& model) { return model.kv_heads > 0 ? model.kv_heads : model.heads; }

std::string layer_name(Place place) { return fmt::format("{}.layers.{}", name_of(place.stack), place.layer); }

LayerBuilder builder_for(Layout& layout, const ModelConfig& model, std::string name) {
  return {.layout = layout,
          .name = std::move(name),
          .biases = !model.no_biases,
          .norm_epsilon = model.norm_epsilon};
}

EmbeddingConfig embedding_of(const ModelConfig& model) {
  return {.vocab_size = model.vocab_size,
          .dim = model.dim,
          .positions = model.positions,
          .learned_positions = model.learned_positions,
          .scaled = model.scale_embeddings,
          .padding = model.padding_token};
}

AttentionConfig attention_at(const Site& site) {
  const ModelConfig& model = site.depth.model;
  return {.dim = model.dim,
          .heads = model.heads,
          .query_gain = site.query_gain,
          .value_gain = site.value_gain,
          .query_key_norm = site.query_key_norm,
          .inner_norm = site.inner_norm,
          .kv_heads = model.kv_heads,
          .rotary = model.positions == Positions::rotary};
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

}  // namespace deepnet::detail
