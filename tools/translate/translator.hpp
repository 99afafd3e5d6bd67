#pragma once

#include "models/decoding/searcher.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

struct Translation {
  std::string text;
  double score = 0;
};

/// A greedy search, with the limits on an output's length that suit a run's data.
SearchOptions default_search(const RunConfig& config, const Vocabulary& vocabulary);

/// Turns lines of text into lines of text, for `translate` and for validation alike.
class Translator {
 public:
  /// Lines that are searched together. Taking the same ones gives the same bits, even on OpenBLAS.
  static constexpr Index kChunkLines = 4096;

  /// `language` chooses the direction of a multilingual model. What `stored` refers to must outlast this,
  /// unchanged.
  Translator(const StoredModel& stored, const std::string& language);

  SearchOptions default_options() const { return default_search(stored_.config, stored_.vocabulary); }

  struct Result {
    std::vector<Translation> outputs;  ///< best first; one empty text for a blank line

    Index unknown_tokens = 0;
  };
  /// One result for each of a text's next lines, however long. A language model continues each line, a blank
  /// one too. A sample depends on its line and on how often that has come before, and on no other line.
  std::vector<Result> translate(std::span<const std::string> lines, const SearchOptions& options);

  bool is_language_model() const { return stored_.config.data.text.is_language_model(); }
  /// What starts each source: the token that asks for the language, or none.
  const std::vector<Token>& tag() const { return tag_; }

 private:
  using Request = Searcher<float>::Request;

  std::vector<Result> translate_chunk(std::span<const std::string> lines, const SearchOptions& options);
  std::vector<Result> continue_chunk(std::span<const std::string> lines, const SearchOptions& options);
  Key key_for(const std::string& line, const SearchOptions& options);

  StoredModel stored_;
  std::vector<Token> tag_;
  std::unordered_map<std::uint64_t, Index> times_sampled_;  // by a line's hash
  Searcher<float> search_;  // keeps the packed weights from one call to the next
};

}  // namespace deepnet::tools
