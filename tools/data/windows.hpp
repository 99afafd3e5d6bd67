#pragma once

// A text of any length as pairs of a Batch, in which each token is predicted once.

#include "engine/threads.hpp"
#include "tools/data/foreign_origin.hpp"

namespace deepnet::tools {

/// As few windows as will hold the tokens, of even lengths.
std::vector<std::span<const Token>> even_windows(std::span<const Token> tokens, Index most);

using PairTaker = Callback<std::span<const Token>, std::span<const Token>>;

/// Windows of up to `size` tokens, one every `stride`. What a window shares with the one before is only read,
/// and so is its source. In a verbatim batch a target's first token is only read too, so the stride is below
/// the size.
void take_sliding_windows(std::span<const Token> tokens, Index size, Index stride, bool verbatim,
                          PairTaker take);

/// For a model that predicts masked tokens.
class Masking {
 public:
  /// About BERT's 15%.
  static constexpr Index kUsualEvery = 7;

  Masking(const ForeignOrigin& origin, Index vocab_size)
      : ids_(origin, vocab_size), vocab_size_(vocab_size) {}

  /// Even windows of up to `size` tokens, each between the special tokens that the text is between.
  Sentences windows(std::span<const Token> tokens, Index size) const;
  /// Up to `every` copies of a window. The k-th has every so-many-th token masked, from the k-th on.
  void take_each_masked(std::span<const Token> window, Index every, PairTaker take) const;
  /// As BERT was trained: 15% of the tokens are predicted, at least one. Of those, eight in ten are masked,
  /// one is replaced at random, and one stays.
  void mask_at_random(std::span<const Token> window, Key key, std::vector<Token>& source,
                      std::vector<Token>& target) const;

 private:
  /// The positions that are not special.
  std::vector<Index> maskable(std::span<const Token> tokens) const;

  MaskingIds ids_;
  Index vocab_size_;
};

}  // namespace deepnet::tools
