#pragma once

#include "tools/data/dataset.hpp"
#include "tools/data/training_text.hpp"
#include "tools/data/windows.hpp"

namespace deepnet::tools {

/// A corpus for a model from transformers: the ids of its own tokenizer, in the windows that `eval` reads.
class ForeignText final : public TrainingText {
 public:
  /// Reads the files, and fills in all that `data` says of the text.
  ForeignText(const DataConfig& config, const Vocabulary& vocabulary, Dataset& data);

  std::vector<std::span<const Pair>> usable() const override { return {usable_}; }
  void spell(const Pair& pair, Key key, std::vector<Token>& source,
             std::vector<Token>& target) const override;
  bool is_verbatim() const override { return !masking_; }

 private:
  /// `blank` counts the texts with nothing to predict.
  Sentences windows_in(const std::string& file, const DataConfig& config, const Vocabulary& vocabulary,
                       Index& blank) const;
  void validate_on(std::span<const Token> window, ValidationSet& set) const;
  /// Leaves the other windows in usable_.
  void hold_out(bool wanted, Dataset& data);

  std::optional<Masking> masking_;
  Sentences windows_;
  std::vector<Pair> usable_;
};

}  // namespace deepnet::tools
