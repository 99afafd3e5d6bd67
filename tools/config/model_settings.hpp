#pragma once

#include "engine/products.hpp"
#include "models/config.hpp"
#include "tools/config/choices.hpp"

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

inline const Names<Products> kProducts{"auto", "blas", "tiles"};

struct EngineConfig {
  Index seed = 1;
  Index threads = 0;
  std::optional<Index> recompute{};  ///< layers between checkpoints; 0 for none; unset for auto
  Products products = Products::automatic;

  Settings settings();
  void validate() const;
};

}  // namespace deepnet::tools
