#pragma once

// What a ModelConfig means for the layers, which know nothing of it.

#include "models/layers/attention.hpp"
#include "models/layers/embedding.hpp"
#include "models/layers/feed_forward.hpp"
#include "models/scheme.hpp"

namespace deepnet::detail {

Index kv_heads_of(const ModelConfig& model);

/// Such as "decoder.layers.3", which starts the names of that layer's tensors.
std::string layer_name(Place place);
LayerBuilder builder_for(Layout& layout, const ModelConfig& model, std::string name);
EmbeddingConfig embedding_of(const ModelConfig& model);
/// With what the scheme has set in the Site.
AttentionConfig attention_at(const Site& site);
FeedForwardConfig feed_forward_at(const Site& site);

}  // namespace deepnet::detail
