#pragma once

#include "tools/data/dataset.hpp"
#include "tools/data/parallel_text.hpp"

namespace deepnet::tools {

/// Text from files. It is read once and held as word numbers, four bytes a word. Each distinct word is
/// encoded once, and a batch spells its sentences out from those.
class Corpus final : public Dataset {
 public:
  Corpus(const RunConfig& config, const Vocabulary* given);
  void next(DataPosition& position, Batch& batch) override;

 private:
  struct Pair {
    std::int32_t line;
    std::uint16_t direction;
    std::uint16_t tokens;  // of its longer side
  };
  struct Direction {
    std::string name;
    Batch words;
    std::vector<Token> tag{};  // goes before each source
    std::vector<Pair> usable{};
  };

  void read(const std::vector<PairFiles>& files, bool by_word, WordList& words);
  void choose_usable();
  void load_validation(const std::vector<PairFiles>& files);
  void encode_line(std::string_view line, std::vector<Token>& tokens) const;
  /// Leaves the pair's tokens in source_ and target_.
  void spell(const Direction& direction, Index line);
  void plan(Index epoch);

  Index most_pairs_, most_tokens_, most_positions_;
  double temperature_;
  bool language_model_;
  Key key_;
  std::vector<Direction> directions_;
  Sentences spellings_;  // of each word

  Index planned_epoch_ = -1;
  std::vector<Pair> order_;
  std::vector<Range> batches_;  // in order_
  std::vector<Token> source_, target_;
};

/// How many pairs an epoch draws from corpora of these sizes: in proportion to size^(1/temperature).
std::vector<Index> sample_sizes(const std::vector<Index>& sizes, double temperature);

/// Text longer than this many bytes a token cannot fit the limit, so it need not be encoded to find that out.
inline constexpr Index kMostBytesInToken = 64;

}  // namespace deepnet::tools
