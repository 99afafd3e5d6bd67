#include "tools/config/data_config.hpp"

#include "tools/io/text.hpp"

namespace deepnet::tools {

Settings ToyConfig::settings() {
  return group(
      "Toy data",
      {
          {"task", choice(task, kTasks),
           "The toy task: copy, reverse (the default), sort, numbers, grammar or cups"},
          {"symbols", &symbols, "Distinct symbols for copy, reverse and sort"},
          {"min-length", &min_length,
           "Symbols in the shortest row of those tasks, or swaps in the shortest game "
           "of cups; max-length by default"},
          {"max-length", &max_length,
           "Symbols in the longest row, or swaps in the longest game; 7 by default"},
          {"length-warmup", &length_warmup,
           "Batches over which the longest row or game grows from 1 to max-length, "
           "doubling at even intervals"},
          {"repetitive-games", &repetitive_games,
           "The share of the games of cups in which most swaps repeat the last one, or the one before it"},
      });
}

void ToyConfig::resolve() {
  task = task.value_or(Task::reverse);
  require_within("symbols", symbols, 2, 1'000'000);
  max_length = max_length.value_or(std::max<Index>(7, min_length.value_or(0)));
  min_length = min_length.value_or(*max_length);
  require_within("max-length", *max_length, 1, kMaxPositions - (task == Task::cups ? 2 : 1));
  require_within("length-warmup", length_warmup, 0);
  require_within("repetitive-games", repetitive_games, 0.0, 1.0);
  require_within("min-length", *min_length, 1, *max_length);
}

Settings TextConfig::settings() {
  return group(
      "Text data",
      {
          {"train-src", &train_src,
           "Source sentences, one on each line, plain or compressed; one file for each language pair",
           Persistence::path},
          {"train-tgt", &train_tgt, "The translations of train-src, line for line", Persistence::path},
          {"train-tsv", &train_tsv,
           "A TSV, CSV or JSON Lines file of sources and targets, in place of train-src and train-tgt",
           Persistence::path},
          {"train-text", &train_text, "Plain text or JSON Lines, to train a decoder-only language model",
           Persistence::path},
          {"valid-src", &valid_src, "Source sentences to validate on", Persistence::path},
          {"valid-tgt", &valid_tgt, "The translations of valid-src, line for line", Persistence::path},
          {"valid-tsv", &valid_tsv, "A table of pairs to validate on", Persistence::path},
          {"valid-text", &valid_text, "Plain text to validate a language model on", Persistence::path},
          {"columns", free_text(columns),
           "A table's source and target columns, by number as in 1,2, or by the names in its header as in "
           "de,en; or the fields of JSON Lines"},
          {"separator", choice(separator, kSeparators),
           "What separates a table's fields: tab, comma or semicolon; by default comma for a .csv file, and "
           "otherwise tab"},
          {"unquote", &unquote, "Take the quotes off every quoted field of a TSV, as in a CSV"},
          {"directions", free_text(directions),
           "The language pair of each training file, as in en-de,en-fr, for a multilingual model"},
          {"sampling-temperature", &sampling_temperature,
           "With this as T, each language pair is drawn in proportion to its size^(1/T)"},
          {"vocab-size", &vocab_size, "The most pieces in the learned vocabulary"},
          {"sentencepiece-model", &sentencepiece_model, "Use this vocabulary instead of learning one",
           Persistence::path},
          {"text-rules", &rules_version, "", Persistence::fixed, "", true},
          {"usual-source", &usual_source, "", Persistence::derived, "", true},
      });
}

void TextConfig::validate() const {
  require<UsageError>(train_src.size() == train_tgt.size(),
                      "train-src and train-tgt need a file each, in pairs");
  require<UsageError>(valid_src.size() == valid_tgt.size(),
                      "valid-src and valid-tgt need a file each, in pairs");
  require<UsageError>(int{!train_src.empty()} + int{!train_tsv.empty()} + int{!train_text.empty()} <= 1,
                      "give only one of train-src, train-tsv and train-text");
  const Index validation = length(valid_src) + length(valid_tsv) + length(valid_text);
  require<UsageError>(validation == 0 || validation == corpora(),
                      "there are {} training corpora but {} for validation", corpora(), validation);
  require<UsageError>(validation == 0 || length(valid_text) == length(train_text),
                      "valid-text goes with train-text, and only with it");
  require<UsageError>(used() || sentencepiece_model.empty(), "sentencepiece-model needs text to train on");
  const std::vector<std::string> names =
      directions.empty() ? std::vector<std::string>() : split_list("directions", directions);
  require<UsageError>(
      length(names) == corpora() || (names.empty() && corpora() == 1),
      "there are {} corpora, and directions names {}; name each, as in --directions en-de,en-fr", corpora(),
      names.size());
  for (const std::string& name : names) {
    const std::vector<std::string_view> sides = split(name, '-');
    const bool plain = std::ranges::all_of(
        name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; });
    require<UsageError>(plain && sides.size() == 2 && !sides[0].empty() && !sides[1].empty(),
                        "a direction looks like en-de, not '{}'", name);
  }
  require<UsageError>(names.empty() || train_text.empty(),
                      "train-text takes one file, and has no directions");
  if (!columns.empty()) {
    const std::vector<std::string> both = split_list("columns", columns);
    require<UsageError>(both.size() == (is_language_model() ? 1U : 2U), "columns takes {}, not '{}'",
                        is_language_model() ? "the one field that holds the text"
                                            : "the source's and the target's, as in 1,2 or de,en",
                        columns);
    for (const std::string& column : both)
      require<UsageError>(parse_integer(column).value_or(1) >= 1, "columns count from 1, so there is no {}",
                          column);
  }

  require<UsageError>(
      !aligned || (directions.empty() && sentencepiece_model.empty()),
      "a model with no decoder tags whole words, so it takes no directions and no sentencepiece-model");
  require_within("usual-source", usual_source.value_or(1), 1, kMaxPositions);
  const bool shapes_a_table = (!columns.empty() && !is_language_model()) || separator || unquote;
  require<UsageError>(!shapes_a_table || !train_tsv.empty() || !valid_tsv.empty(),
                      "columns, separator and unquote are for the tables in train-tsv and valid-tsv");

  require_within("sampling-temperature", sampling_temperature, 0.1, 1e6);
  require_within("vocab-size", vocab_size, 8, 1'000'000);
}

std::string DataConfig::name() const {
  for (const auto* files : {&text.train_src, &text.train_tsv, &text.train_text}) {
    if (files->empty()) continue;
    return Path(files->front()).filename().string() + (text.corpora() > 1 ? " and other files" : "");
  }
  return fmt::format("the {} task", kTasks[toy.task.value_or(Task::reverse)]);
}

void DataConfig::resolve() {
  if (text.used() || !text.train_tgt.empty() || !text.valid_src.empty() || !text.sentencepiece_model.empty())
    text.validate();
  if (text.used()) {
    require<UsageError>(!toy.task, "give a toy task or training files, not both");
  } else {
    require<UsageError>(text.valid_tsv.empty() && text.valid_text.empty() && text.valid_tgt.empty() &&
                            text.directions.empty(),
                        "validation files and directions need training files");
    toy.resolve();
  }
  if (max_positions == 0) max_positions = std::max<Index>(256, text.used() ? 0 : toy.most_tokens());
  require_within("max-positions", max_positions, 3, kMaxPositions);
  if (batch_size == 0 && max_tokens == 0) {
    max_tokens = text.used() ? 1024 : 0;
    batch_size = text.used() ? 0 : 16;
  }
  require_within("batch-size", batch_size, 0, 1'000'000);
  require_within("max-tokens", max_tokens, 0, 10'000'000);
}

}  // namespace deepnet::tools
