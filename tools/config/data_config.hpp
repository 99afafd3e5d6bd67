#pragma once

#include "tools/config/choices.hpp"

namespace deepnet::tools {

/// The most tokens in a sentence.
inline constexpr Index kMaxPositions = 16'384;

enum class Task { copy, reverse, sort, numbers, grammar, cups };
inline const Names<Task> kTasks{"copy", "reverse", "sort", "numbers", "grammar", "cups"};

enum class Separator { tab, comma, semicolon };
inline const Names<Separator> kSeparators{"tab", "comma", "semicolon"};

struct ToyConfig {
  std::optional<Task> task{};  ///< unset: reverse, unless files are given
  Index symbols = 20;
  std::optional<Index> min_length{};
  std::optional<Index> max_length{};
  Index length_warmup = 0;
  double repetitive_games = 0;

  Settings settings();
  /// Fills in what was left unset, and checks the rest.
  void resolve();
  /// Whether the task is on words of English and German, and not on symbols.
  bool has_words() const { return task == Task::numbers || task == Task::grammar; }
  /// The tokens of the longest row of symbols or game of cups, with its eos.
  Index most_tokens() const { return max_length.value() + (task == Task::cups ? 2 : 1); }
};

/// The choices in reading a corpus that decide what is trained on.
struct TextRules {
  bool quoted_fields = true;       ///< a table's fields may be in quotes
  bool refuses_cut_fields = true;  ///< and one that seems to hold a tab is an error
  bool invisible_is_blank = true;
  bool json_lines = true;
  bool every_letter = true;    ///< as in Vocabulary::Learning
  bool long_words_too = true;  ///< likewise
  bool tags_one_language = false;
  bool windows = true;    ///< a language model's long lines are cut, and not skipped
  bool holds_out = true;  ///< some pairs, if there are no validation files
  bool samples_as_written =
      true;  ///< failing that, it validates on lines of the file, and not on usable pairs
};

struct TextConfig {
  std::vector<std::string> train_src, train_tgt, train_tsv, train_text;
  std::vector<std::string> valid_src, valid_tgt, valid_tsv, valid_text;
  std::string columns;
  std::optional<Separator> separator;  ///< unset: by the file's name
  bool unquote = false;
  std::string directions;
  double sampling_temperature = 5;
  Index vocab_size = 8000;
  std::string sentencepiece_model;
  /// A run resumes on the data that it began with, so it records the version of its rules. store/migrate.cpp
  /// gives the `rules` of each.
  Index rules_version = 3;
  TextRules rules;
  /// Nearly all training sources have no more tokens than this, if that is known.
  std::optional<Index> usual_source;
  bool aligned =
      false;  ///< each target has one tag for each word of its source, as a model with no decoder needs
  bool masked = false;  ///< a language model with no decoder predicts masked tokens

  Settings settings();
  bool used() const { return corpora() > 0; }
  Index corpora() const { return length(train_src) + length(train_tsv) + length(train_text); }
  bool is_language_model() const { return !train_text.empty(); }
  void validate() const;
};

/// What a dataset is made from, and how it is cut into batches.
struct DataConfig {
  ToyConfig toy;
  TextConfig text;
  Index max_positions = 0;
  Index batch_size = 0;
  Index max_tokens = 0;
  /// Whether the corpus is to decide vocab_size, and max_positions.
  bool fit_vocabulary = false;
  bool fit_positions = false;

  /// Fills in the defaults that depend on the kind of data, and throws a UsageError at the first bad setting.
  void resolve();
  /// For a heading: "the sort task", or the first training file's name without its folder.
  std::string name() const;
};

/// What is trained on, in an epoch. A toy task has no end, and leaves these at 0.
struct CorpusSize {
  Index pairs = 0;   ///< or a language model's lines and windows
  Index tokens = 0;  ///< of the targets
};

}  // namespace deepnet::tools
