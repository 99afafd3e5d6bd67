#include "tools/store/model_description.hpp"

#include "models/block.hpp"
#include "tools/config/model_settings.hpp"

namespace deepnet::tools {

ModelDescription describe(const Transformer& model) {
  ModelDescription description{model.config(), model.layout()->parameter_count(), {}};
  for (const Stack stack : model.stacks()) description.plans[stack] = model.plan(stack);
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
  Json json{{"scheme", config.scheme},
            {"overrides", overrides_text(config)},
            {"encoder_layers", config.encoder_layers},
            {"decoder_layers", config.decoder_layers},
            {"dim", config.dim},
            {"ffn_dim", config.ffn_dim},
            {"heads", config.heads},
            {"kv_heads", detail::kv_heads_of(config)},
            {"activation", name_of(config.activation)},
            {"positions", name_of(config.positions)},
            {"biases", !config.no_biases},
            {"vocab_size", config.vocab_size},
            {"parameters", model.parameters}};
  for (const auto& [stack, plan] : model.plans) add_constants(json, stack, plan);
  return json;
}

}  // namespace deepnet::tools
