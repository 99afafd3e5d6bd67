#pragma once

#include "models/search.hpp"
#include "tools/train/snapshot.hpp"

namespace deepnet::tools {

struct Translation {
  std::string text;
  double score = 0;
};

/// A stored model that turns lines of text into lines of text.
class Translator {
 public:
  /// `language` chooses the direction of a multilingual model.
  Translator(const Snapshot& snapshot, const std::string& language);

  struct Result {
    std::vector<Translation> outputs;  ///< best first; one empty text for a blank line
    bool cropped = false;
    Index unknown_tokens = 0;
  };
  /// One result for each line. A language model continues each line, a blank one too.
  std::vector<Result> translate(std::span<const std::string> lines, const SearchOptions& options) const;

  bool is_language_model() const { return !snapshot_.config.text.train_text.empty(); }

 private:
  const Snapshot& snapshot_;
  Transformer model_;
  Weights<float> weights_;
  std::vector<Token> tag_;
};

}  // namespace deepnet::tools
