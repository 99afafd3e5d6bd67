#pragma once

#include <cmath>

#include "models/decoding/searcher.hpp"

namespace deepnet::tools {

/// An output that is put together from several searches.
struct Joined {
  std::vector<Token> tokens;
  std::optional<Token> end{};  ///< as in Hypothesis
  double log_probability = 0;
  Index scored = 0;

  void add(const Hypothesis& more, const SearchOptions& options) {
    end = more.end;
    const Index count = length(more.tokens) + (end ? 1 : 0);
    tokens.insert(tokens.end(), more.tokens.begin(), more.tokens.end());
    log_probability += more.score * std::pow(count, options.length_penalty);
    scored += count;
  }
  double score(const SearchOptions& options) const {
    return log_probability / std::pow(scored, options.length_penalty);
  }
};

/// Each prompt with what a language model writes after it; with a beam, several. `keys` are for sampling.
/// The model knows only `window` positions, so when they are full it goes on from the last three quarters of
/// them.
std::vector<std::vector<Joined>> continue_prompts(Searcher<float>& search, const Sentences& prompts,
                                                  std::span<const Key> keys, const SearchOptions& options,
                                                  Index window);

}  // namespace deepnet::tools
