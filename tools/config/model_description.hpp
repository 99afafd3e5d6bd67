#pragma once

#include "models/transformer.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// What every result says of its model: the sizes, the scheme's constants and the parameter count.
struct ModelDescription {
  ModelConfig config;
  Index parameters = 0;
  std::map<Stack, StackPlan> plans;
};

ModelDescription describe(const Transformer& model);
/// With the loops that it runs on this batch.
ModelDescription describe(const Transformer& model, const Batch& batch);
/// Adds a stack's constants to an object, as in {"alpha": {"encoder": 2}}.
void add_constants(Json& json, Stack stack, const StackPlan& plan);
Json to_json(const ModelDescription& model);

/// Such as "64-128-2".
std::string size_text(const ModelConfig& model);
std::string constants_text(Stack stack, const StackPlan& plan);
std::string model_text(const ModelDescription& model);

}  // namespace deepnet::tools
