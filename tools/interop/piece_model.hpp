#pragma once

#include <string>
#include <vector>

namespace deepnet::tools {

/// What a SentencePiece model file says of how it cuts text. The library has no calls for most of this.
struct PieceModel {
  enum class Algorithm { unigram = 1, bpe, word, character };
  enum class Type { normal = 1, unknown, control, user_defined, unused, byte };
  struct Piece {
    std::string text;
    float score = 0;
    Type type = Type::normal;
  };

  /// From a file that SentencePiece has loaded.
  explicit PieceModel(std::string_view file);

  std::vector<Piece> pieces;
  Algorithm algorithm = Algorithm::unigram;
  bool byte_fallback = false;
  bool adds_first_space = true;
  bool marks_spaces_before_words = true;
  std::string normalisation;  ///< its compiled rules; empty for none
  bool has_denormalisation = false;
};

}  // namespace deepnet::tools
