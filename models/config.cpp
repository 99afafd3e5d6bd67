#include "models/config.hpp"

#include <cmath>

#include "models/block.hpp"
#include "models/scheme.hpp"

namespace deepnet {

void ModelConfig::validate() const {
  using detail::require_within;
  require_within("encoder-layers", encoder_layers, 0, kMaxLayers);
  require_within("decoder-layers", decoder_layers, 0, kMaxLayers);
  require<UsageError>(encoder_layers + decoder_layers > 0,
                      "encoder-layers and decoder-layers cannot both be 0");
  require_within("dim", dim, 1, kMaxWidth);
  require_within("ffn-dim", ffn_dim, 1, kMaxWidth);
  require_within("heads", heads, 1, kMaxWidth);
  require_within("the vocabulary's size", vocab_size, 4, 16 * kMaxWidth);
  require<UsageError>(dim % heads == 0, "dim {} does not divide into {} heads", dim, heads);
  require_within("kv-heads", kv_heads, 0, heads);
  require<UsageError>(kv_heads == 0 || heads % kv_heads == 0, "{} heads do not divide among {} kv-heads",
                      heads, kv_heads);
  detail::activation_of(*this);
  require<UsageError>(detail::positions_of(*this) != Positions::rotary || dim / heads % 2 == 0,
                      "rotary positions turn pairs of features, but dim {} over {} heads is odd", dim, heads);
  require_within("the number of learned positions", learned_positions, 1, kMaxWidth);
  require<UsageError>(std::isfinite(rotary_base) && rotary_base > 0,
                      "the rotary base must be positive, not {}", rotary_base);
  require<UsageError>(std::isfinite(norm_epsilon) && norm_epsilon >= 0,
                      "the norms' epsilon must be at least 0, not {}", norm_epsilon);
  require<UsageError>(dropout >= 0 && static_cast<float>(dropout) < 1,
                      "dropout must be at least 0 and below 1, not {}", dropout);
  require<UsageError>(std::isfinite(alpha.value_or(1)) && alpha.value_or(1) > 0,
                      "alpha must be positive, not {}", alpha.value_or(1));
  require<UsageError>(std::isfinite(beta.value_or(1)) && beta.value_or(1) >= 0,
                      "beta must be at least 0, not {}", beta.value_or(1));
  find_scheme(scheme);
  require<UsageError>(!(alpha || beta) || scheme == "deepnorm",
                      "alpha and beta are DeepNorm's constants, and the scheme is not deepnorm");
  require<UsageError>(custom == CustomScheme() || scheme == "custom",
                      "the norm's settings and the formulas are for --scheme custom");
}

const char* name_of(Stack stack) { return stack == Stack::encoder ? "encoder" : "decoder"; }

const char* name_of(Block block) {
  if (block == Block::self_attention) return "self_attn";
  return block == Block::cross_attention ? "encoder_attn" : "ffn";
}

}  // namespace deepnet
