#include "tools/data/cups.hpp"

namespace deepnet::tools {
namespace {

constexpr auto kSwaps = [] {
  std::array<std::pair<Index, Index>, kCups*(kCups - 1) / 2> swaps{};
  std::size_t next = 0;
  for (Index a = 0; a < kCups; ++a) {
    for (Index b = a + 1; b < kCups; ++b) swaps[next++] = {a, b};
  }
  return swaps;
}();

}  // namespace

Vocabulary cups_vocabulary() {
  std::vector<std::string> words;
  words.reserve(kCups + kSwaps.size());
  for (Index cup = 0; cup < kCups; ++cup) words.push_back(std::to_string(cup));
  for (const auto& [a, b] : kSwaps) words.push_back(fmt::format("{0}{1} {1}{0}", a, b));
  return Vocabulary::of_words(words);
}

void draw_game(Draws& draws, Index swaps, double repetitive, std::vector<Token>& source,
               std::vector<Token>& target) {
  constexpr Token kFirstSwap = kFirstWord + kCups;
  const double repeats = draws.uniform() < repetitive ? 0.9 : 0;
  const Index period = draws.below(3) == 0 ? 2 : 1;
  Index ball = draws.below(kCups);
  source.push_back(static_cast<Token>(kFirstWord + ball));
  target.push_back(source.back());
  for (Index i = 0; i < swaps; ++i) {
    const bool is_repeat = i >= period && draws.uniform() < repeats;
    const Index swap = is_repeat ? source.end()[-period] - kFirstSwap : draws.below(length(kSwaps));
    const auto [a, b] = kSwaps[swap];
    if (ball == a || ball == b) ball = a + b - ball;
    source.push_back(static_cast<Token>(kFirstSwap + swap));
    target.push_back(static_cast<Token>(kFirstWord + ball));
  }
}

}  // namespace deepnet::tools
