#pragma once

// What each family's config.json means. Each throws an Error that names any setting that deepnet does not
// implement.

#include "tools/interop/config_json.hpp"

namespace deepnet::tools {

ModelConfig first_gpt_of(const ConfigJson& config);
ModelConfig gpt2_of(const ConfigJson& config);
ModelConfig neox_of(const ConfigJson& config);
ModelConfig llama_of(const ConfigJson& config);
ModelConfig mistral_of(const ConfigJson& config);
ModelConfig qwen2_of(const ConfigJson& config);
ModelConfig qwen3_of(const ConfigJson& config);
ModelConfig olmo2_of(const ConfigJson& config);
ModelConfig bert_of(const ConfigJson& config);

}  // namespace deepnet::tools
