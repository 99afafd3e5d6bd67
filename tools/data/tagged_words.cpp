#include "tools/data/tagged_words.hpp"

#include <numeric>

#include "tools/io/text.hpp"

namespace deepnet::tools {

PairVisitor checking_alignment(const PairFiles& files, PairVisitor visit) {
  return [name = files.target + files.tsv, visit = std::move(visit), pair = Index{0}](
             std::string_view source, std::string_view target) mutable {
    const auto words_in = [](std::string_view line) { return is_blank(line) ? 0 : split_words(line).size(); };
    ++pair;
    require(words_in(source) == words_in(target),
            "{}, pair {}: the source '{:.40}' has {} words but its target has {}. A model with no decoder "
            "gives each word one tag; to translate, give it decoder-layers",
            name, pair, squeeze_spaces(source), words_in(source), words_in(target));
    visit(source, target);
  };
}

Vocabulary tagging_vocabulary(const WordList& words, const Batch& pairs, Index size) {
  const WordCounts& counts = words.counts();
  std::vector<bool> is_tag(counts.size());
  for (const Token word : pairs.target.tokens()) is_tag[word] = true;
  const Index tags = std::ranges::count(is_tag, true);
  require<UsageError>(kFirstWord + tags < size,
                      "the targets have {} different tags, and vocab-size, {}, leaves no room for the words",
                      tags, size);

  std::vector<std::size_t> order(counts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) {
    return std::pair<bool, Index>(is_tag[i], counts[i].second);
  });
  // Real text has new words without end. Those that come only once teach the model what to do with them.
  constexpr Index kOpenVocabulary = 1000;
  const Index fewest = length(counts) - tags >= kOpenVocabulary ? 2 : 1;
  std::vector<std::string> known;
  for (const std::size_t i : order) {
    if (kFirstWord + length(known) < size && (is_tag[i] || counts[i].second >= fewest))
      known.push_back(composed(counts[i].first));
  }
  return Vocabulary::of_words(known);
}

}  // namespace deepnet::tools
