#include "models/config.hpp"

#include <cmath>

#include "models/config_fields.hpp"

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

  require<UsageError>(positions != Positions::rotary || dim / heads % 2 == 0,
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
  require_within("the padding token", padding_token.value_or(0), 0, vocab_size - 1);
}

std::map<std::string, std::string> ModelConfig::scheme_options() const {
  std::map<std::string, std::string> options;
  const ModelConfig usual;
  const auto add_if_set = [&](const char* name, const auto& value, const auto& unset) {
    if (value != unset) options[name] = detail::option_text(value);
  };
  detail::for_each_option(add_if_set, *this, usual);
  return options;
}

const char* name_of(Activation activation) { return detail::word_for(activation); }

const char* name_of(Positions positions) { return detail::word_for(positions); }

const char* name_of(Stack stack) { return stack == Stack::encoder ? "encoder" : "decoder"; }

const char* name_of(Block block) {
  if (block == Block::self_attention) return "self_attn";
  return block == Block::cross_attention ? "encoder_attn" : "ffn";
}

}  // namespace deepnet
