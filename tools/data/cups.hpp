#pragma once

// The game of cups: a ball is under one of five cups, and pairs of cups are swapped. The source "2 01 24 14"
// has the target "2 2 4 1", which names the ball's cup after each token.

#include "engine/random.hpp"
#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

inline constexpr Index kCups = 5;

/// The cups, and then the swaps. A swap may be written either way round.
Vocabulary cups_vocabulary();

/// Appends a game and its answers, without eos. Its swaps are drawn uniformly. In a `repetitive` share of the
/// games, though, most repeat the swap one or two before them, as those of a game that a person writes may.
void draw_game(Draws& draws, Index swaps, double repetitive, std::vector<Token>& source,
               std::vector<Token>& target);

}  // namespace deepnet::tools
