#pragma once

// The families of `transformers` that deepnet reads: what their config.json means, and their tensors' names.

#include "models/transformer.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

class ConfigJson;

/// One of our layers, such as self_attn.q_proj, as a family stores its weight and its bias.
struct Renaming {
  enum class Stored {
    as_ours,
    transposed,  ///< [in, out]
    third,       ///< [in, 3·out], beside the other two of Q, K and V
  };
  std::string_view ours, theirs;
  Stored stored = Stored::as_ours;
};

struct Family {
  const char* model_type;
  const char* title;
  /// Throws an Error that names any setting that deepnet does not implement.
  ModelConfig (*model_of)(const ConfigJson&);
  std::string_view prefix;  ///< of all tensors but the output's; a model saved without its head has none
  std::string_view layers;
  std::vector<Renaming> outside_layers, in_layers;
};

/// What a config.json describes.
struct Described {
  const Family* family;
  ModelConfig model;
  bool starts_with_our_bos;
};

/// Refuses, by name, any other family and any setting that deepnet does not implement.
Described described_by(const Json& config, const std::string& origin);
const Family& llama_family();

struct ForeignTensor {
  std::string name;
  Renaming::Stored stored;
};

inline constexpr const char* kForeignOutput = "lm_head.weight";

/// Where a family keeps one of the tensors of a decoder. Empty if it has no such tensor.
std::optional<ForeignTensor> foreign_tensor(const Family& family, std::string_view prefix,
                                            std::string_view ours);

}  // namespace deepnet::tools
