#pragma once

#include "models/config.hpp"
#include "tools/config/settings.hpp"

namespace deepnet::tools {

inline constexpr const char* kCustomGroup = "With --scheme custom";

/// The flags that describe a model. The vocabulary's size comes from the data.
Settings model_settings(ModelConfig& model);

/// The schemes in "a,b,c"; "all" stands for every published one.
std::vector<std::string> scheme_list(const std::string& list);

/// Refuses settings that the chosen schemes would ignore.
void check_scheme_settings(const ModelConfig& model, const std::vector<std::string>& schemes);

struct EngineConfig {
  Index seed = 1;
  Index threads = 0;
  std::string recompute = "auto";

  Settings settings();
  void validate() const;
  /// Layers between checkpoints; 0 for none; nothing for auto.
  std::optional<Index> recompute_span() const;
};

}  // namespace deepnet::tools
