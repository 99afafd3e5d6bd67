#pragma once

// The families of `transformers` that deepnet reads and writes, and where they keep their tensors.

#include "models/transformer.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

class ConfigJson;

/// One of our layers, such as self_attn.q_proj, as a family stores its weight and its bias.
struct Renaming {
  /// Whether Q, K and V share a tensor.
  enum class Fused { no, in_thirds, by_head };

  std::string_view ours, theirs;
  bool transposed = false;  ///< [in, out]
  Fused fused = Fused::no;
};

struct Family {
  const char* model_type;
  const char* title;
  const char* architecture;
  ModelConfig (*model_of)(const ConfigJson&);
  std::string_view prefix;  ///< of all tensors but the head's; a model saved without its head has none
  std::string_view layers;
  std::vector<Renaming> outside_layers, in_layers;
  std::vector<Renaming> in_head{{"output_projection", "lm_head"}};
};

/// What a config.json describes.
struct Described {
  const Family* family;
  ModelConfig model;
};

/// Refuses, by name, any other family and any setting that deepnet does not implement.
Described described_by(const Json& config, const std::string& origin);
const Family& llama_family();

/// Where a family keeps one of our tensors. A vector counts as one column.
struct ForeignTensor {
  std::string name;
  Shape shape;
  bool transposed = false;
  /// Our rows lie among theirs in runs of this length, with two runs of other tensors between them; 0 if they
  /// have all.
  Index run = 0;
  Index first_row = 0;

  /// Theirs for one of our rows. If it is `transposed`, that is a column.
  Index row_of(Index ours) const { return run == 0 ? ours : first_row + ours / run * 3 * run + ours % run; }
};

/// Empty if the family has no such tensor.
std::optional<ForeignTensor> foreign_tensor(const Family& family, std::string_view prefix,
                                            const ModelConfig& model, std::string_view ours,
                                            const Shape& shape);

}  // namespace deepnet::tools
