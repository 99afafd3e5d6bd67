#pragma once

#include "tools/data/foreign_origin.hpp"
#include "tools/interop/families.hpp"
#include "tools/interop/model_folder.hpp"

namespace deepnet::tools {

/// A model in a folder of `transformers`, as a deepnet Transformer.
class Pretrained {
 public:
  /// Checks the config and every tensor's name, shape and type, before it reads any weights.
  explicit Pretrained(const Path& folder);

  const ModelConfig& config() const { return described_.model; }
  ForeignOrigin origin() const;
  std::vector<Path> paths() const { return files_.paths(); }

  /// Refuses a model whose tensors are not the folder's.
  void check(const Transformer& model) const;
  /// For a model that has passed that.
  template <Real T>
  Weights<T> weights(const Transformer& model) const;

 private:
  ForeignTensor source_of(std::string_view ours, const Shape& shape) const;

  Path folder_;
  Described described_;
  ModelFolder files_;
  std::string_view prefix_;
};

}  // namespace deepnet::tools
