#pragma once

#include "engine/products.hpp"
#include "models/config.hpp"
#include "tools/config/settings.hpp"

namespace deepnet::tools {

inline constexpr const char* kCustomGroup = "With --scheme custom";

/// The flags that describe a model. The vocabulary's size comes from the data.
Settings model_settings(ModelConfig& model);

/// The schemes in "a,b,c"; "all" stands for every published one.
std::vector<std::string> scheme_list(const std::string& list);

/// For a study of several schemes: the model under one of them, without the settings that are for the others.
ModelConfig under_scheme(ModelConfig model, const std::string& scheme);
/// Refuses settings that all of the schemes would ignore.
void check_scheme_settings(const ModelConfig& model, const std::vector<std::string>& schemes);

struct EngineConfig {
  Index seed = 1;
  Index threads = 0;
  std::string recompute = "auto";
  std::string products = "auto";

  Settings settings();
  void validate() const;
  /// Layers between checkpoints; 0 for none; nothing for auto.
  std::optional<Index> recompute_span() const;
  Products chosen_products() const;
};

}  // namespace deepnet::tools
