#include "tools/config/model_settings.hpp"

#include "ops/kernels/multiply.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

const Names<Activation> kActivations(detail::kActivationWords);
const Names<Positions> kPositions(detail::kPositionWords);
const Names<NormKind> kNorms(detail::kNormWords);
const Names<NormPlacement> kPlacements(detail::kPlacementWords);

Parsed span_or_auto(std::optional<Index>& span) {
  const auto parse = [&](const std::string& setting, const std::string& word) {
    const Index layers = parse_integer(word).value_or(0);
    require<UsageError>(word == "auto" || word == "off" || layers > 0,
                        "{} must be auto, off or a positive number of layers, not '{}'", setting, word);
    span = word == "auto" ? std::nullopt : std::optional(std::min(layers, ModelConfig::kMaxLayers));
  };
  const auto text = [&]() -> std::string {
    if (!span) return "auto";
    return *span == 0 ? "off" : std::to_string(*span);
  };
  return {parse, text};
}

}  // namespace

Settings model_settings(ModelConfig& model) {
  std::vector<std::string> names;
  for (const Scheme& scheme : schemes()) names.push_back(scheme.name);
  const Settings common = with_group(
      {}, "Model",
      {
          {"scheme", &model.scheme, "The residual scheme: " + join(names, ", ")},
          {"encoder-layers", &model.encoder_layers, "Layers in the encoder; 0 makes the model decoder-only"},
          {"decoder-layers", &model.decoder_layers, "Layers in the decoder; 0 makes the model encoder-only"},
          {"dim", &model.dim, "The model's width"},
          {"ffn-dim", &model.ffn_dim, "The feed-forward network's width"},
          {"heads", &model.heads, "Attention heads"},
          {"kv-heads", &model.kv_heads,
           "Key and value heads, each shared by a group of query heads; 0 gives each query head its own"},
          {"activation", choice(model.activation, kActivations),
           "The feed-forward network's activation: relu, gelu, gelu-tanh or swiglu"},
          {"positions", choice(model.positions, kPositions),
           "How positions are encoded: sinusoidal, learned or rotary"},
          {"no-biases", &model.no_biases, "Leave the biases out of the linear maps and the LayerNorms"},
          {"tie-embeddings", &model.tie_embeddings,
           "Use one matrix for the embeddings and the output projection"},
          {"dropout", &model.dropout, "The dropout rate, on the embeddings and on each sublayer's output"},
          {"alpha", &model.alpha, "Overrides DeepNorm's scale of the skip path"},
          {"beta", &model.beta, "Overrides DeepNorm's factor on the initial weights"},
      });
  // These come only with the weights of another program's model.
  const Settings foreign = stored_only({{"rotary-base", &model.rotary_base, ""},
                                        {"norm-eps", &model.norm_epsilon, ""},
                                        {"scale-embeddings", &model.scale_embeddings, ""},
                                        {"padding-token", &model.padding_token, ""}});
  CustomScheme& custom = model.custom;
  return with_group(
      with_group(common, "Model", foreign), kCustomGroup,
      {
          {"norm", choice(custom.norm, kNorms), "The kind of norm: layer or rms"},
          {"norm-placement", choice(custom.placement, kPlacements),
           "Where the norm goes: post, pre, branch, sandwich or none"},
          {"skip-scale", &custom.skip_scale,
           "A formula that multiplies the skip path. Formulas may use N and M (the layers of the encoder and "
           "the decoder), L and S (this stack's layers and sublayers), l (the layer, from 1), decoder (0 or "
           "1) and t "
           "(updates made)"},
          {"branch-scale", &custom.branch_scale, "A formula that multiplies each sublayer's output, f(x)"},
          {"norm-scale", &custom.norm_scale, "A formula that multiplies each norm's output"},
          {"init-gain", &custom.init_gain,
           "A formula that multiplies the initial value, output and feed-forward matrices"},
          {"layer-lr-scale", &custom.layer_lr_scale,
           "A formula that multiplies the learning rate of all of a layer's tensors"},
          {"norm-lr-scale", &custom.norm_lr_scale,
           "A formula that further multiplies the learning rate of a layer's norms"},
          {"eps-scale", &custom.eps_scale, "A formula that multiplies Adam's epsilon in a layer"},
      });
}

std::string overrides_text(ModelConfig model) {
  ModelConfig usual = model;
  usual.alpha = usual.beta = std::nullopt;
  usual.custom = {};
  const Settings defaults = model_settings(usual);
  std::vector<std::string> words;
  for (const Setting& setting : model_settings(model)) {
    if (setting.text() != find_setting(defaults, setting.name).text())
      words.push_back(setting.name + " " + setting.text());
  }
  return join(words, ", ");
}

Setting precision_setting(ProductPrecision& precision) {
  return {"precision", choice(precision, kProductPrecisions),
          "f32, or bf16 to round the inputs of the matrix products to bfloat16", Persistence::adjustable,
          "Engine"};
}

void warn_of_slow_precision(ProductPrecision precision, Products products) {
  if (precision == ProductPrecision::f32 || !kernels::bfloat16_instructions(products).empty()) return;
  warn(
      fmt::format("{} has no fast bfloat16, so precision bf16 rounds the products' inputs and multiplies "
                  "them in float32; f32 is faster",
                  products == Products::blas ? "OpenBLAS" : "this CPU"));
}

Settings EngineConfig::settings() {
  return with_group(
      {}, "Engine",
      {
          {"seed", &seed, "The random seed for the weights, the order of the data and the dropout"},
          {"threads", &threads, "Threads to use; 0 uses every core", Persistence::local},
          {"recompute", span_or_auto(recompute),
           "K saves memory by keeping only every K-th layer's input for backward; off keeps all activations; "
           "auto chooses",
           Persistence::local},
          {"products", choice(products, kProducts),
           "What multiplies matrices: blas (OpenBLAS), tiles (deepnet's own kernel), or auto to choose by "
           "their size",
           Persistence::adjustable},
      });
}

void EngineConfig::validate() const {
  require_within("seed", seed, 0, std::numeric_limits<Index>::max());
  require_within("threads", threads, 0, 1024);
}

}  // namespace deepnet::tools
