#pragma once

#include "tools/io/json.hpp"
#include "tools/store/foreign_weights.hpp"

namespace deepnet::tools {

/// A folder as `transformers` saves it: config.json, and one safetensors file or several with an index.
class ModelFolder {
 public:
  static constexpr const char* kConfig = "config.json";
  static constexpr const char* kWeights = "model.safetensors";
  static constexpr const char* kIndex = "model.safetensors.index.json";

  /// Whether `path` is meant as one, whole or not, and is no run's folder.
  static bool is_at(const Path& path);
  static Json read_config(const Path& folder);

  /// Opens the files of tensors, and reads only their headers.
  explicit ModelFolder(const Path& folder);

  /// The file that holds each tensor.
  const std::map<std::string, const TensorReader*>& tensors() const { return tensors_; }
  bool has(const std::string& tensor) const { return tensors_.contains(tensor); }
  /// Throws an Error if no file has it.
  const TensorReader& file_of(const std::string& tensor) const;
  /// Of one of the tokenizer's files; empty if there is none.
  std::string bytes_of(const char* name) const;
  /// Every file of the model.
  std::vector<Path> paths() const;

 private:
  void open(const std::string& name);
  void open_shards();

  Path folder_;
  std::map<std::string, TensorReader> files_;
  std::map<std::string, const TensorReader*> tensors_;
};

}  // namespace deepnet::tools
