#pragma once

// The fields of a ModelConfig by name, for the code that must cover all of them.

#include "models/config.hpp"

namespace deepnet::detail {

/// Calls visit(name, that field of each config), for the options that only some schemes take.
template <typename Visit, typename... Configs>
void for_each_option(Visit visit, Configs&... model) {
  visit("alpha", model.alpha...);
  visit("beta", model.beta...);
  visit("norm", model.custom.norm...);
  visit("norm-placement", model.custom.placement...);
  visit("skip-scale", model.custom.skip_scale...);
  visit("branch-scale", model.custom.branch_scale...);
  visit("norm-scale", model.custom.norm_scale...);
  visit("init-gain", model.custom.init_gain...);
  visit("layer-lr-scale", model.custom.layer_lr_scale...);
  visit("norm-lr-scale", model.custom.norm_lr_scale...);
  visit("eps-scale", model.custom.eps_scale...);
}

/// The same for every field. Stored files hold these names.
template <typename Visit, typename... Configs>
void for_each_field(Visit visit, Configs&... model) {
  visit("scheme", model.scheme...);
  visit("encoder-layers", model.encoder_layers...);
  visit("decoder-layers", model.decoder_layers...);
  visit("dim", model.dim...);
  visit("ffn-dim", model.ffn_dim...);
  visit("heads", model.heads...);
  visit("kv-heads", model.kv_heads...);
  visit("vocab-size", model.vocab_size...);
  visit("activation", model.activation...);
  visit("positions", model.positions...);
  visit("learned-positions", model.learned_positions...);
  visit("tie-embeddings", model.tie_embeddings...);
  visit("no-biases", model.no_biases...);
  visit("dropout", model.dropout...);
  visit("rotary-base", model.rotary_base...);
  visit("norm-eps", model.norm_epsilon...);
  visit("scale-embeddings", model.scale_embeddings...);
  visit("padding-token", model.padding_token...);
  for_each_option(visit, model...);
}

inline const auto& words_for(Activation /*any*/) { return kActivationWords; }
inline const auto& words_for(Positions /*any*/) { return kPositionWords; }
inline const auto& words_for(NormKind /*any*/) { return kNormWords; }
inline const auto& words_for(NormPlacement /*any*/) { return kPlacementWords; }

template <typename Enum>
const char* word_for(Enum value) {
  return words_for(value).at(static_cast<std::size_t>(value));
}

/// An option that is set, as one would type it.
inline std::string option_text(const std::string& formula) { return formula; }
inline std::string option_text(std::optional<double> number) { return fmt::format("{}", number.value()); }
inline std::string option_text(NormKind kind) { return word_for(kind); }
inline std::string option_text(NormPlacement placement) { return word_for(placement); }

}  // namespace deepnet::detail
