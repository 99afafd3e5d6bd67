#include "tools/data/windows.hpp"

#include "engine/division.hpp"

namespace deepnet::tools {

std::vector<std::span<const Token>> even_windows(std::span<const Token> tokens, Index most) {
  const Index count = divided_up(length(tokens), most);
  const auto start = [&](Index i) { return length(tokens) * i / count; };
  std::vector<std::span<const Token>> windows(count);
  for (Index i = 0; i < count; ++i) windows[i] = tokens.subspan(start(i), start(i + 1) - start(i));
  return windows;
}

void take_sliding_windows(std::span<const Token> tokens, Index size, Index stride, bool verbatim,
                          PairTaker take) {
  const Index lead = verbatim ? 1 : 0;
  for (Index start = 0, done = lead; done < length(tokens); start += stride) {
    const Index target = done - lead;
    done = std::min(start + size, length(tokens));
    take(tokens.subspan(start, target - start), tokens.subspan(target, done - target));
  }
}

std::vector<Index> Masking::maskable(std::span<const Token> tokens) const {
  std::vector<Index> positions;
  for (Index i = 0; i < length(tokens); ++i) {
    if (!ids_.is_special(tokens[i])) positions.push_back(i);
  }
  return positions;
}

Sentences Masking::windows(std::span<const Token> tokens, Index size) const {
  Sentences all;
  if (tokens.empty()) return all;
  const Index before = ids_.is_special(tokens.front()) ? 1 : 0;
  const Index after = length(tokens) > 1 && ids_.is_special(tokens.back()) ? 1 : 0;
  for (const std::span<const Token> inner :
       even_windows(tokens.subspan(before, length(tokens) - before - after), size - before - after)) {
    std::vector<Token> window(tokens.begin(), tokens.begin() + before);
    window.insert(window.end(), inner.begin(), inner.end());
    window.insert(window.end(), tokens.end() - after, tokens.end());
    if (!maskable(window).empty()) all.add(window);
  }
  return all;
}

void Masking::take_each_masked(std::span<const Token> window, Index every, PairTaker take) const {
  const std::vector<Index> positions = maskable(window);
  for (Index first = 0; first < std::min(every, length(positions)); ++first) {
    std::vector<Token> source(window.begin(), window.end());
    std::vector<Token> target(window.size(), kUnscored);
    for (Index i = first; i < length(positions); i += every)
      target[positions[i]] = std::exchange(source[positions[i]], ids_.mask);
    take(source, target);
  }
}

void Masking::mask_at_random(std::span<const Token> window, Key key, std::vector<Token>& source,
                             std::vector<Token>& target) const {
  Draws draws(key);
  std::vector<Index> positions = maskable(window);
  draws.shuffle(positions);
  positions.resize(std::max<Index>(1, std::llround(0.15 * static_cast<double>(positions.size()))));
  source.assign(window.begin(), window.end());
  target.assign(window.size(), kUnscored);
  for (const Index position : positions) {
    target[position] = window[position];
    const Index choice = draws.below(10);
    if (choice < 8) source[position] = ids_.mask;
    if (choice == 8) source[position] = static_cast<Token>(draws.below(vocab_size_));
  }
}

}  // namespace deepnet::tools
