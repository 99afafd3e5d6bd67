#pragma once

#include <vector>

#include "ops/fused.hpp"

namespace deepnet {

/// The ids that every vocabulary starts with.
inline constexpr Token kPad = 0;
inline constexpr Token kBos = 1;
inline constexpr Token kEos = 2;
inline constexpr Token kUnk = 3;
inline constexpr Token kFirstWord = 4;

/// Sentences laid end to end, with no padding.
class Sentences {
 public:
  Sentences() = default;
  Sentences(std::initializer_list<std::vector<Token>> sentences) {
    for (const std::vector<Token>& sentence : sentences) add(sentence);
  }

  void add(std::span<const Token> sentence) {
    tokens_.insert(tokens_.end(), sentence.begin(), sentence.end());
    ends_.push_back(length(tokens_));
  }
  /// Empties the list and keeps its memory.
  void clear() {
    tokens_.clear();
    ends_.clear();
  }

  Index size() const { return length(ends_); }
  std::span<const Token> operator[](Index i) const {
    return std::span(tokens_).subspan(start(i), ends_[i] - start(i));
  }
  /// The tokens of all sentences.
  std::span<const Token> tokens() const { return tokens_; }
  /// The tokens of the longest.
  Index longest() const {
    Index most = 0;
    for (Index i = 0; i < size(); ++i) most = std::max(most, ends_[i] - start(i));
    return most;
  }
  /// How many tokens come before sentence i; i may be size().
  Index start(Index i) const { return i == 0 ? 0 : ends_[i - 1]; }

 private:
  std::vector<Token> tokens_;
  std::vector<Index> ends_;
};

/// Pairs of sentences, each ending in kEos. For a language model the sources are empty. A model with no
/// decoder is not scored where its target has kUnscored.
struct Batch {
  Sentences source;
  Sentences target;
  /// For another program's decoder, to which no id is special. It reads each source and its whole
  /// target, with no bos, and predicts every token of the target but the first.
  bool verbatim = false;

  Index size() const { return target.size(); }
  /// The tokens that the loss is a mean over.
  Index scored_tokens() const {
    return length(target.tokens()) - (verbatim ? size() : std::ranges::count(target.tokens(), kUnscored));
  }
  void add(std::span<const Token> from, std::span<const Token> to) {
    source.add(from);
    target.add(to);
  }
  /// Adds a pair of another batch, and takes over its `verbatim`.
  void add_pair_of(const Batch& other, Index pair) {
    verbatim = other.verbatim;
    add(other.source[pair], other.target[pair]);
  }
  void clear() {
    source.clear();
    target.clear();
  }
};

/// Part `part` of `parts` into which `pairs` of the batch divide, with about equal tokens. None is empty as
/// long as there are no more parts than pairs.
Range share_of(const Batch& batch, Range pairs, Index part, Index parts);

}  // namespace deepnet
