#pragma once

#include <functional>

#include "models/transformer.hpp"

namespace deepnet {

/// How outputs are searched for.
struct SearchOptions {
  Index beam = 1;               ///< 1 is greedy
  double length_penalty = 1;    ///< a hypothesis scores log p / length^this, its eos counted
  double max_length_ratio = 2;  ///< an output has at most ratio·|source| + extra tokens
  Index max_length_extra = 10;
  double temperature = 0;  ///< above 0: samples instead of searching, with a beam of 1
  Index top_k = 0;         ///< a sample is among so many likeliest tokens; 0 sets no limit
  double top_p = 1;        ///< and then among the fewest that have this share of the probability
  /// A logit of a token that has come already is divided by this, or multiplied if it is negative.
  double repetition_penalty = 1;
  Key key{};          ///< the randomness of sampling, folded with each source's position
  Index outputs = 0;  ///< how many of the best are wanted; 0 for `beam`. With fewer the search can end sooner
  std::vector<Token> banned{};  ///< words that are never written
  /// As in Batch: a decoder reads each source with no bos before it, and may write any id.
  bool verbatim = false;
  std::vector<Token> ends{kEos};  ///< each of them ends an output
  Products products = Products::automatic;
  ProductPrecision precision = ProductPrecision::f32;
  /// Told the share of the sources that is done, from any thread but one at a time.
  std::function<void(double)> on_progress{};
};

/// An output.
struct Hypothesis {
  std::vector<Token> tokens;  ///< without eos
  double score = 0;
  std::optional<Token> end{};  ///< that eos, unless the output was cut off
};

/// For each source, up to `beam` outputs, best first. Decodes with a key-value cache, in batches of similar
/// length, on all threads. A decoder-only model continues each source; an encoder-only one labels it.
/// With a beam above 1, the search goes on until no live hypothesis can beat the finished ones.
template <Real T>
std::vector<std::vector<Hypothesis>> search(const Transformer& model, const Weights<T>& weights,
                                            const Sentences& sources, const SearchOptions& options = {});

}  // namespace deepnet
