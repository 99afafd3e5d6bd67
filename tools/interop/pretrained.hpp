#pragma once

#include "tools/interop/families.hpp"
#include "tools/interop/model_folder.hpp"
#include "tools/store/model_file.hpp"

namespace deepnet::tools {

/// A Llama, a GPT-2 or a first GPT in a folder of `transformers`, as a deepnet Transformer.
class Pretrained {
 public:
  /// Checks the config and every tensor's name, shape and type, before it reads any weights.
  explicit Pretrained(const Path& folder);

  const Described& described() const { return described_; }
  ForeignOrigin origin() const {
    return {described_.family->title, described_.starts_with_our_bos, files_.text_of("tokenizer.json"),
            files_.text_of("tokenizer_config.json")};
  }
  std::vector<Path> paths() const { return files_.paths(); }

  /// `model` is made from described().model.
  template <Real T>
  Weights<T> weights(const Transformer& model) const;

 private:
  ForeignTensor source_of(std::string_view ours) const;
  void check_tensors(const Path& folder) const;

  Described described_;
  ModelFolder files_;
  std::string_view prefix_;
};

}  // namespace deepnet::tools
