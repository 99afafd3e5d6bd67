#pragma once
// The one table of a ModelConfig's fields. It gives their flags, their limits, and their names in stored
// files.

#include <array>

#include "models/config.hpp"

namespace deepnet {

struct ConfigField {
  enum class Kind {
    size,     ///< results always give it
    block,    ///< the design of a layer, which results give if it is not the usual one
    plain,    ///< any other flag
    option,   ///< only some schemes take it
    formula,  ///< an option of the scheme custom
    foreign,  ///< a key with no flag: it comes with the weights, as of another program's model
    derived,  ///< from the data
  };

  const char* name;
  Kind kind;
  const char* help = "";
  Index least = 0;  ///< for a whole number
  Index most = ModelConfig::kMaxWidth;

  bool is_option() const { return kind == Kind::option || kind == Kind::formula; }
};

/// Calls visit(a ConfigField, that field of each config).
template <typename Visit, typename... Configs>
void for_each_field(Visit visit, Configs&... model) {
  using enum ConfigField::Kind;
  using Field = ConfigField;
  constexpr Index kLayers = ModelConfig::kMaxLayers;
  visit(Field{"scheme", size, "The residual scheme; `deepnet schemes` lists them"}, model.scheme...);
  visit(Field{"encoder-layers", size, "Layers in the encoder; 0 makes the model decoder-only", 0, kLayers},
        model.encoder_layers...);
  visit(Field{"decoder-layers", size, "Layers in the decoder; 0 makes the model encoder-only", 0, kLayers},
        model.decoder_layers...);
  visit(Field{"dim", size, "The model's width", 1}, model.dim...);
  visit(Field{"ffn-dim", size, "The feed-forward network's width", 1}, model.ffn_dim...);
  visit(Field{"heads", size, "Attention heads", 1}, model.heads...);
  visit(Field{"kv-heads", block, "Key and value heads, each shared by a group of query heads; 0 shares none"},
        model.kv_heads...);
  visit(Field{"head-dim", block, "The features of each head; 0 shares out the width among the heads"},
        model.head_dim...);
  visit(Field{"vocab-size", derived, "", 4, 16 * ModelConfig::kMaxWidth}, model.vocab_size...);
  visit(Field{"activation", block, "The feed-forward network's activation: relu, gelu, gelu-tanh or swiglu"},
        model.activation...);
  visit(Field{"positions", block, "How positions are encoded: sinusoidal, learned or rotary"},
        model.positions...);
  visit(Field{"rotary-base", block, "The base of the rotary positions' frequencies"}, model.rotary_base...);
  visit(Field{"rotary-dim", block, "The features of each head that rotary positions turn; 0 turns all"},
        model.rotary_dim...);
  visit(Field{"rotary-stretch", block, "Make the rotary positions' waves this many times as long"},
        model.rotary_stretch.factor...);
  visit(Field{"rotary-short-wave", block, "Stretch no wave of fewer tokens than this, as Llama 3 does"},
        model.rotary_stretch.short_wave...);
  visit(Field{"rotary-long-wave", block, "Stretch in full only the waves of more tokens than this"},
        model.rotary_stretch.long_wave...);
  visit(Field{"learned-positions", derived, "", 1}, model.learned_positions...);
  visit(Field{"no-biases", block, "Leave the biases out of the linear maps and the LayerNorms"},
        model.no_biases...);
  visit(Field{"qkv-biases", block, "Keep the biases of Q, K and V under no-biases"}, model.qkv_biases...);
  visit(Field{"qk-norm", block, "Put an RMSNorm on each head's queries and keys"}, model.qk_norm...);
  visit(
      Field{"window", block,
            "Let self-attention see only so many tokens: a token and those just before it; 0 sets no window"},
      model.window...);
  visit(Field{"unscaled-scores", block, "Do not divide attention's scores by the root of a head's size"},
        model.unscaled_scores...);
  visit(Field{"scores-by-layer", block, "Divide attention's scores by the layer's number"},
        model.scores_by_layer...);
  visit(Field{"embedding-norm", block, "Put a LayerNorm on the embeddings"}, model.embedding_norm...);
  visit(Field{"output-head", block,
              "Put a dense layer and a LayerNorm before the output projection, and a bias after it"},
        model.output_head...);
  visit(
      Field{
          "loops", block,
          "Run each stack's layers this many times with the same weights, adding its input between the loops",
          1, ModelConfig::kMaxLoops},
      model.loops...);
  visit(Field{"spare-loops", block,
              "Let the loops follow the length: as many as the window needs, and up to this many more"},
        model.spare_loops...);
  visit(Field{"loop-norm", block, "Put an RMSNorm on the stream between the loops"}, model.loop_norm...);
  visit(Field{"add-input-every", block,
              "Add a stack's input to the stream after every so many layers, as between loops; 0 never does",
              0, kLayers},
        model.add_input_every...);
  visit(Field{"tie-embeddings", plain, "Use one matrix for the embeddings and the output projection"},
        model.tie_embeddings...);
  visit(Field{"dropout", plain, "The dropout rate, on the embeddings and on each sublayer's output"},
        model.dropout...);
  visit(Field{"alpha", option, "Overrides DeepNorm's scale of the skip path"}, model.alpha...);
  visit(Field{"beta", option, "Overrides DeepNorm's factor on the initial weights"}, model.beta...);
  visit(Field{"scheme-encoder-layers", foreign}, model.scheme_encoder_layers...);
  visit(Field{"scheme-decoder-layers", foreign}, model.scheme_decoder_layers...);
  visit(Field{"norm-eps", foreign}, model.norm_epsilon...);
  visit(Field{"scale-embeddings", foreign}, model.scale_embeddings...);
  visit(Field{"padding-token", foreign}, model.padding_token...);
  visit(Field{"token-types", foreign}, model.token_types...);
  visit(Field{"norm", formula, "The kind of norm: layer or rms"}, model.custom.norm...);
  visit(Field{"norm-placement", formula, "Where the norm goes: post, pre, branch, sandwich or none"},
        model.custom.placement...);
  visit(Field{"skip-scale", formula,
              "A formula for the skip path's factor. Formulas may use N and M (the encoder's and the "
              "decoder's layers), L and S (this stack's layers and sublayers), l (the layer, from 1), "
              "decoder (0 or 1) and t (updates made)"},
        model.custom.skip_scale...);
  visit(Field{"branch-scale", formula, "The factor on each sublayer's output, f(x)"},
        model.custom.branch_scale...);
  visit(Field{"norm-scale", formula, "The factor on each norm's output"}, model.custom.norm_scale...);
  visit(Field{"init-gain", formula, "The factor on the initial value, output and feed-forward matrices"},
        model.custom.init_gain...);
  visit(Field{"layer-lr-scale", formula, "The factor on a layer's learning rate"},
        model.custom.layer_lr_scale...);
  visit(Field{"norm-lr-scale", formula, "A further factor on that of its norms"},
        model.custom.norm_lr_scale...);
  visit(Field{"eps-scale", formula, "The factor on Adam's epsilon in a layer"}, model.custom.eps_scale...);
}

/// What flags and files call an enum's values, in its order.
constexpr auto words_for(Activation /*any*/) { return std::array{"relu", "gelu", "gelu-tanh", "swiglu"}; }
constexpr auto words_for(Positions /*any*/) { return std::array{"sinusoidal", "learned", "rotary"}; }
constexpr auto words_for(NormKind /*any*/) { return std::array{"layer", "rms"}; }
constexpr auto words_for(NormPlacement /*any*/) {
  return std::array{"post", "pre", "branch", "sandwich", "none"};
}

template <typename Enum>
const char* word_for(Enum value) {
  return words_for(value).at(static_cast<std::size_t>(value));
}

/// A field's value as one would type it.
template <typename Value>
std::string field_text(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return word_for(value);
  } else if constexpr (requires { value.has_value(); }) {
    return value ? field_text(*value) : "";
  } else {
    return fmt::format("{}", value);
  }
}

}  // namespace deepnet
