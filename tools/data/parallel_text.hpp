#pragma once

#include <deque>
#include <unordered_map>

#include "tools/data/pair_table.hpp"

namespace deepnet::tools {

/// Where one direction's pairs are: two aligned files, one table, or one of plain text.
struct PairFiles {
  std::string source, target, tsv, text;
};
std::vector<PairFiles> training_files(const TextConfig& config);
std::vector<PairFiles> validation_files(const TextConfig& config);

/// Calls visit(source, target) for each line; for plain text the source is empty.
void read_pairs(const PairFiles& files, const TextConfig& config, const PairVisitor& visit);

/// Numbers the distinct words of a text, and counts them.
class WordList {
 public:
  std::int32_t add(std::string_view word);
  const std::vector<std::pair<std::string_view, Index>>& counts() const { return counts_; }

 private:
  std::deque<std::string> storage_;
  std::unordered_map<std::string_view, std::int32_t> numbers_;
  std::vector<std::pair<std::string_view, Index>> counts_;
};

}  // namespace deepnet::tools
