#pragma once

#include "tools/data/dataset.hpp"
#include "tools/data/parallel_text.hpp"
#include "tools/data/training_text.hpp"

namespace deepnet::tools {

/// A corpus's training text, held as word numbers, four bytes a word. Each distinct word is encoded once, and
/// a pair is spelled out from those when it is needed.
class EncodedText final : public TrainingText {
 public:
  /// Reads every file once, and fills in all that `data` says of the text: its vocabulary, unless one is
  /// `given`, its validation sets, its fingerprint and its description.
  EncodedText(const DataConfig& config, const Vocabulary* given, Dataset& data);

  std::vector<std::span<const Pair>> usable() const override;
  void spell(const Pair& pair, Key /*key*/, std::vector<Token>& source,
             std::vector<Token>& target) const override {
    spell(pair, source, target);
  }
  bool is_verbatim() const override { return false; }

 private:
  struct Direction {
    std::string name;
    Batch words;
    std::vector<Token> tag{};  ///< goes before each source
    std::vector<Pair> usable{};
  };

  void spell(const Pair& pair, std::vector<Token>& source, std::vector<Token>& target) const;
  class Sample;
  void read_file(const PairFiles& files, const PairVisitor& visit) const;
  std::vector<Sample> read(bool by_word, WordList& words, Dataset& data);
  void encode_words(const WordList& words, Dataset& data);
  Vocabulary learn_vocabulary(const WordList& words, Index tags, bool fit_size) const;
  void choose_usable(Dataset& data);
  void fit_positions();
  void hold_out(Direction& direction, const WordList& words, Dataset& data) const;
  void describe(Dataset& data) const;
  void read_validation(const std::vector<Sample>& samples, const WordList& words, Dataset& data);
  void add_validation_pair(std::string_view source, std::string_view target, const Direction& direction,
                           Dataset& data) const;
  void add_usable_sample(const Direction& direction, Index count, const WordList& words, Dataset& data) const;
  void add_spelled(const Direction& direction, const Pair& pair, const WordList& words, Dataset& data) const;
  void encode_line(const Vocabulary& vocabulary, std::string_view line, std::vector<Token>& tokens) const;
  bool is_invisible(std::string_view line) const {
    return config_.rules.invisible_is_blank && is_blank(line);
  }
  std::string fingerprint(const WordList& words, const Dataset& data) const;

  TextConfig config_;
  Index most_positions_;
  bool language_model_;
  bool in_windows_;  // whether long lines are cut, and not skipped
  std::vector<Direction> directions_;
  Sentences spellings_;  // of each word
  Sentences windows_;
};

}  // namespace deepnet::tools
