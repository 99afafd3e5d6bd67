#include "tools/config/model_settings.hpp"

#include "models/transformer/config_fields.hpp"
#include "ops/kernels/multiply.hpp"
#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// What a Setting needs to set a field of the model.
template <typename Value>
Setting::Target target_of(Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    static const Names<Value> names(words_for(value));
    return choice(value, names);
  } else {
    return &value;
  }
}

/// The `chosen` fields that are not at their defaults, as in "positions rotary, no-biases".
std::string unusual_fields(const ModelConfig& model, const std::function<bool(const ConfigField&)>& chosen) {
  const ModelConfig usual;
  std::vector<std::string> words;
  const auto add = [&](const ConfigField& field, const auto& value, const auto& unset) {
    if (!chosen(field) || value == unset) return;
    words.push_back(field.name + (field_text(value) == "true" ? "" : " " + field_text(value)));
  };
  for_each_field(add, model, usual);
  return join(words, ", ");
}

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
  using enum ConfigField::Kind;
  const auto set_depth = [&](Index layers) {
    for (Index* stack : {&model.encoder_layers, &model.decoder_layers}) {
      if (*stack != 0) *stack = layers;
    }
  };
  Settings settings =
      group("Model", {layers_setting(set_depth, "Layers in the encoder, and as many in the decoder")});
  const auto add = [&](const ConfigField& field, auto& value) {
    if (field.kind == derived) return;
    settings.push_back({field.name, target_of(value), field.help, Persistence::fixed,
                        field.kind == formula ? kCustomGroup : "Model", field.kind == foreign});
  };
  for_each_field(add, model);
  return settings;
}

std::string overrides_text(const ModelConfig& model) {
  return unusual_fields(model, &ConfigField::is_option);
}

std::string block_text(const ModelConfig& model) {
  return unusual_fields(model,
                        [](const ConfigField& field) { return field.kind == ConfigField::Kind::block; });
}

Setting precision_setting(ProductPrecision& precision) {
  return {"precision", choice(precision, kProductPrecisions),
          "f32; or, to round the inputs of the matrix products, i16 for 16-bit integers or bf16 for bfloat16",
          Persistence::adjustable, "Engine"};
}

void warn_of_slow_precision(ProductPrecision precision, Products products) {
  if (precision == ProductPrecision::f32 || !kernels::fast_instructions({products, precision}).empty())
    return;
  const char* culprit = products == Products::blas ? "OpenBLAS" : "this CPU";
  if (precision == ProductPrecision::i16)
    return warn(fmt::format("{} has no fast 16-bit integers, so precision i16 brings no speed", culprit));
  warn(
      fmt::format("{} has no fast bfloat16, so precision bf16 rounds the products' inputs and multiplies "
                  "them in float32; f32 is faster",
                  culprit));
}

Settings EngineConfig::settings() {
  return group(
      "Engine",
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
