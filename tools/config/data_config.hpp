#pragma once

#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The most tokens in a sentence.
inline constexpr Index kMaxPositions = 16'384;

struct ToyConfig {
  std::string task;  ///< empty: reverse, unless files are given
  Index symbols = 20;
  std::optional<Index> min_length{};
  std::optional<Index> max_length{};

  Settings settings();
  /// Fills in what was left unset, and checks the rest.
  void resolve();
};

struct TextConfig {
  std::vector<std::string> train_src, train_tgt, train_tsv, train_text;
  std::vector<std::string> valid_src, valid_tgt, valid_tsv, valid_text;
  std::string columns;
  std::string separator;  ///< empty: by the file's name
  bool unquote = false;
  std::string directions;
  double sampling_temperature = 5;
  Index vocab_size = 8000;
  std::string sentencepiece_model;
  /// Runs of format 1 keep rules 1, so that they resume on the data they began with: no quotes or columns, no
  /// care for rare letters, and validation on normalised references without the blank and the long pairs.
  Index rules = 2;

  Settings settings();
  bool used() const { return corpora() > 0; }
  Index corpora() const { return length(train_src) + length(train_tsv) + length(train_text); }
  void validate() const;
};

}  // namespace deepnet::tools
