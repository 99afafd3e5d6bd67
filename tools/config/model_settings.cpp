#include "tools/config/model_settings.hpp"

#include "ops/kernels/multiply.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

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
          {"encoder-layers", &model.encoder_layers, "0 makes the model decoder-only"},
          {"decoder-layers", &model.decoder_layers, "0 makes the model encoder-only"},
          {"dim", &model.dim, "The model's width"},
          {"ffn-dim", &model.ffn_dim, "The feed-forward network's width"},
          {"heads", &model.heads, "Attention heads"},
          {"kv-heads", &model.kv_heads,
           "Heads of the keys and values, each shared by a group of heads; 0 for as many as heads"},
          {"activation", &model.activation, "relu, gelu, gelu-tanh or swiglu"},
          {"positions", &model.positions, "sinusoidal, learned or rotary"},
          {"no-biases", &model.no_biases, "Leave the biases out of the linear maps and the LayerNorms"},
          {"tie-embeddings", &model.tie_embeddings,
           "One matrix for the embeddings and the output projection"},
          {"dropout", &model.dropout, "On the embeddings, and on f(x) before each addition"},
          {"alpha", &model.alpha, "Overrides DeepNorm's scale of the skip path"},
          {"beta", &model.beta, "Overrides DeepNorm's initial gain"},
      });
  CustomScheme& custom = model.custom;
  return with_group(
      common, kCustomGroup,
      {
          {"norm", &custom.norm, "layer or rms"},
          {"norm-placement", &custom.placement, "post, pre, branch, sandwich or none"},
          {"skip-scale", &custom.skip_scale,
           "A formula in N, M, L (this stack's layers), S (its sublayers), l (from 1), decoder and t "
           "(updates made)"},
          {"branch-scale", &custom.branch_scale, "A formula that multiplies f(x)"},
          {"norm-scale", &custom.norm_scale, "A formula that multiplies each norm's output"},
          {"init-gain", &custom.init_gain, "A formula for the gain on the deviation of V, O, fc1 and fc2"},
          {"layer-lr-scale", &custom.layer_lr_scale,
           "A formula that multiplies the rate of all of a layer's tensors"},
          {"norm-lr-scale", &custom.norm_lr_scale, "A formula that also multiplies the rate of its norms"},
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

std::vector<Scheme> scheme_list(const std::string& list) {
  std::vector<Scheme> listed;
  if (list == "all") {
    std::ranges::copy_if(schemes(), std::back_inserter(listed),
                         [](const Scheme& scheme) { return scheme.name != "custom"; });
    return listed;
  }
  for (const std::string& name : split_list("the list of schemes", list)) listed.push_back(find_scheme(name));
  return listed;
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
  return with_group({}, "Engine",
                    {
                        {"seed", &seed, "Decides the weights, the data's order and the dropout"},
                        {"threads", &threads, "0 uses every core", Persistence::local},
                        {"recompute", span_or_auto(recompute),
                         "auto, off, or K for a checkpoint every K layers", Persistence::local},
                        {"products", choice(products, kProducts),
                         "What multiplies matrices: blas, tiles, or auto for the faster at each shape",
                         Persistence::adjustable},
                    });
}

void EngineConfig::validate() const {
  require_within("seed", seed, 0, std::numeric_limits<Index>::max());
  require_within("threads", threads, 0, 1024);
}

}  // namespace deepnet::tools
