#pragma once

#include "engine/products.hpp"
#include "models/scheme.hpp"
#include "tools/config/choices.hpp"

namespace deepnet::tools {

inline constexpr const char* kCustomGroup = "With --scheme custom";

/// The flags that describe a model. The vocabulary's size comes from the data.
Settings model_settings(ModelConfig& model);
/// What tells this model's scheme from others of its name, as in "alpha 1" or "skip-scale S/2, init-gain
/// 0.5".
std::string overrides_text(const ModelConfig& model);
/// What sets its layers apart from those of 2017, if anything does.
std::string block_text(const ModelConfig& model);

inline const Names<Products> kProducts{"auto", "blas", "tiles"};
inline const Names<ProductPrecision> kProductPrecisions{"f32", "bf16", "i16"};

/// The flag --precision, which only training and translating take.
Setting precision_setting(ProductPrecision& precision);
/// Says so if the precision that was asked for can bring no speed.
void warn_of_slow_precision(ProductPrecision precision, Products products);

struct EngineConfig {
  Index seed = 1;
  Index threads = 0;
  std::optional<Index> recompute{};  ///< layers between checkpoints; 0 for none; unset for auto
  Products products = Products::automatic;

  Settings settings();
  void validate() const;
};

}  // namespace deepnet::tools
