#include "tools/config/model_description.hpp"

#include "models/transformer/field_json.hpp"
#include "tools/config/model_settings.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

ModelDescription describe(const Transformer& model) {
  ModelDescription description{model.config(), model.layout()->parameter_count(), {}};
  for (const Stack stack : model.stacks()) description.plans[stack] = model.plan(stack);
  return description;
}

ModelDescription describe(const Transformer& model, const Batch& batch) {
  ModelDescription description = describe(model);
  description.config.loops = model.loops_for(batch);
  return description;
}

void add_constants(Json& json, Stack stack, const StackPlan& plan) {
  json["alpha"][name_of(stack)] = plan.alpha;
  json["beta"][name_of(stack)] = plan.beta;
  json["rate_factor"][name_of(stack)] = plan.rate_factor;
  json["norm_rate_factor"][name_of(stack)] = plan.norm_rate_factor;
  json["epsilon_factor"][name_of(stack)] = plan.epsilon_factor;
}

Json to_json(const ModelDescription& model) {
  const ModelConfig& config = model.config;
  Json json{{"overrides", overrides_text(config)},
            {"biases", !config.no_biases},
            {"vocab_size", config.vocab_size},
            {"parameters", model.parameters}};
  const auto add = [&](const ConfigField& field, const auto& value) {
    if (field.kind == ConfigField::Kind::size || field.kind == ConfigField::Kind::block)
      json[replace_all(field.name, "-", "_")] = field_json(value);
  };
  for_each_field(add, config);
  json["kv_heads"] = config.key_value_heads();
  for (const auto& [stack, plan] : model.plans) add_constants(json, stack, plan);
  return json;
}

std::string size_text(const ModelConfig& model) {
  return fmt::format("{}-{}-{}", model.dim, model.ffn_dim, model.heads);
}

std::string constants_text(Stack stack, const StackPlan& plan) {
  std::string text = fmt::format("{}: α = {:.4f}, β = {:.4f}", name_of(stack), plan.alpha, plan.beta);
  if (plan.rate_factor != 1) text += fmt::format(", the layers' rate × {:.3g}", plan.rate_factor);
  if (plan.norm_rate_factor != 1) text += fmt::format(", the norms' rate × {:.3g}", plan.norm_rate_factor);
  if (plan.epsilon_factor != 1) text += fmt::format(", epsilon × {:.3g}", plan.epsilon_factor);
  return text + "\n";
}

std::string model_text(const ModelDescription& model) {
  const ModelConfig& config = model.config;
  std::string text =
      fmt::format("{}, {}+{} layers, {}, {} token ids: {} parameters\n", config.scheme, config.encoder_layers,
                  config.decoder_layers, size_text(config), config.vocab_size, with_commas(model.parameters));
  if (const std::string block = block_text(config); !block.empty()) text += "block: " + block + "\n";
  for (const auto& [stack, plan] : model.plans) text += constants_text(stack, plan);
  return text;
}

}  // namespace deepnet::tools
