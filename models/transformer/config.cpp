#include "models/config.hpp"

#include <cmath>

#include "engine/division.hpp"
#include "models/transformer/config_fields.hpp"

namespace deepnet {
namespace {

void validate_rotation(const ModelConfig& model) {
  const RotaryStretch& stretch = model.rotary_stretch;
  for (const auto& [name, value] :
       {std::pair("rotary-base", model.rotary_base), {"rotary-stretch", stretch.factor}})
    require<UsageError>(std::isfinite(value) && value > 0, "{} must be positive, not {}", name, value);
  require<UsageError>((stretch.short_wave == 0 && stretch.long_wave == 0) ||
                          (stretch.short_wave > 0 && stretch.short_wave < stretch.long_wave &&
                           std::isfinite(stretch.long_wave)),
                      "rotary-short-wave, {}, must lie between 0 and rotary-long-wave, {}",
                      stretch.short_wave, stretch.long_wave);
  if (model.positions != Positions::rotary) return;
  require_within("rotary-dim", model.rotary_dim, 0, model.head_size());
  const Index turned = model.rotary_dim > 0 ? model.rotary_dim : model.head_size();
  require<UsageError>(turned % 2 == 0, "rotary positions turn pairs of features, but a head's {} are odd",
                      turned);
}

}  // namespace

void ModelConfig::validate() const {
  for_each_field(
      []<typename Value>(const ConfigField& field, const Value& value) {
        if constexpr (std::is_same_v<Value, Index>)
          require_within(field.name, value, field.least, field.most);
      },
      *this);
  require<UsageError>(encoder_layers + decoder_layers > 0,
                      "encoder-layers and decoder-layers cannot both be 0");

  require<UsageError>(head_dim > 0 || dim % heads == 0, "dim {} does not divide into {} heads", dim, heads);
  require_within("heads times head-dim", heads * head_dim, 0, kMaxWidth);
  require_within("kv-heads", kv_heads, 0, heads);
  require<UsageError>(kv_heads == 0 || heads % kv_heads == 0, "{} heads do not divide among {} kv-heads",
                      heads, kv_heads);

  validate_rotation(*this);
  require<UsageError>(token_types == 0 || positions == Positions::learned,
                      "token types need learned positions");
  for (const std::optional<Index>& layers : {scheme_encoder_layers, scheme_decoder_layers})
    require_within("the depth of the scheme's constants", layers.value_or(0), 0, kMaxLayers);

  require_within("spare-loops", spare_loops.value_or(0), 0, kMaxLoops);
  require<UsageError>(
      !spare_loops || (decoder_layers == 0 && window > 1),
      "spare-loops makes the loops follow the source's length, so it needs decoder-layers 0 and "
      "a window of 2 or more");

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

Index ModelConfig::loops_needed(Index source_tokens) const {
  const Index tokens_a_loop = std::max<Index>(1, encoder_layers * (window - 1));
  return divided_up(std::max<Index>(1, source_tokens - 2), tokens_a_loop);
}

std::map<std::string, std::string> ModelConfig::scheme_options() const {
  std::map<std::string, std::string> options;
  const ModelConfig usual;
  const auto add_if_set = [&](const ConfigField& field, const auto& value, const auto& unset) {
    if (field.is_option() && value != unset) options[field.name] = field_text(value);
  };
  for_each_field(add_if_set, *this, usual);
  return options;
}

const char* name_of(Activation activation) { return word_for(activation); }

const char* name_of(Positions positions) { return word_for(positions); }

const char* name_of(Stack stack) { return stack == Stack::encoder ? "encoder" : "decoder"; }

const char* name_of(Block block) {
  if (block == Block::self_attention) return "self_attn";
  return block == Block::cross_attention ? "encoder_attn" : "ffn";
}

std::string layer_name(Place place) { return fmt::format("{}.layers.{}", name_of(place.stack), place.layer); }

}  // namespace deepnet
