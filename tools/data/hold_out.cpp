#include "tools/data/hold_out.hpp"

#include <algorithm>
#include <numeric>

namespace deepnet::tools {

std::uint64_t hash_of(std::span<const Token> tokens) {
  Key key;
  for (const Token token : tokens) key = key.fold(token);
  return key.bits();
}

std::vector<bool> choose_held_out(const std::vector<HoldOutCandidate>& pairs, Index most_tokens) {
  constexpr Index kFewestPairs = 50;
  constexpr Index kMostHeldPairs = 1000;
  std::vector<bool> held(pairs.size());
  if (length(pairs) < kFewestPairs) return held;

  std::vector<Index> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto hash_at = [&](Index pair) { return pairs[pair].hash; };
  std::ranges::sort(order, {}, hash_at);
  Index room = std::min(length(pairs) / 10, kMostHeldPairs);
  Index tokens = 0;
  for (auto first = order.begin(); first != order.end() && room > 0 && tokens < most_tokens;) {
    const auto copies = std::ranges::equal_range(first, order.end(), hash_at(*first), {}, hash_at);
    first = copies.end();
    if (length(copies) > room) continue;
    room -= length(copies);
    for (const Index pair : copies) {
      held[pair] = true;
      tokens += pairs[pair].tokens;
    }
  }
  return held;
}

}  // namespace deepnet::tools
