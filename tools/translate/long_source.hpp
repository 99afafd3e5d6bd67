#pragma once

#include "tools/data/vocabulary.hpp"

namespace deepnet::tools {

/// The sentences of a line whose spaces have been squeezed. A full stop after a short word, as in "Dr." or
/// "3.", ends none.
std::vector<std::string_view> sentences_of(std::string_view line);

struct PieceLengths {
  Index usual = 0;  ///< the model has seen few longer sources
  Index most = 0;   ///< and can read none longer than this
};

/// A source's tokens in pieces that are translated one by one. One of more than the usual length is cut into
/// its sentences, and a sentence that cannot be read whole is cut between words.
std::vector<std::vector<Token>> pieces_of(std::string_view line, const Vocabulary& vocabulary,
                                          PieceLengths lengths);

/// A source's tokens, cut between words into as few pieces as have at most `most`.
std::vector<std::vector<Token>> even_pieces_of(std::string_view line, const Vocabulary& vocabulary,
                                               Index most);

}  // namespace deepnet::tools
