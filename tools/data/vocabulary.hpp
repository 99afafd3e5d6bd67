#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/batch.hpp"
#include "tools/io/files.hpp"

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace deepnet::tools {

using WordCounts = std::vector<std::pair<std::string_view, Index>>;

/// The names of pad, bos, eos and unk.
inline constexpr std::array<const char*, kFirstWord> kSpecialTokens{"<pad>", "<s>", "</s>", "<unk>"};

/// Text longer than this many bytes a token cannot fit the limit, so it need not be encoded to find that out.
inline constexpr Index kMostBytesInToken = 64;

/// Turns text into tokens and back. Ids 0 to 3 are pad, bos, eos and unk; then come the words or pieces; then
/// a tag for each target language.
class Vocabulary {
 public:
  /// Whole words, for the toy tasks.
  static Vocabulary of_words(std::vector<std::string> words);
  /// A SentencePiece model's pieces, whatever ids it gives its own special ones.
  static Vocabulary of_pieces(std::string model, const std::string& origin);
  static Vocabulary of_pieces(const Path& model_file);
  /// Learns at most `size` ids by byte-pair encoding from words and their counts. Without `every_letter`, the
  /// rarest letters and those within markers such as <unk> may get no piece.
  static Vocabulary learn(const WordCounts& counts, Index size, bool every_letter);
  /// From what kind() and stored() gave.
  static Vocabulary restore(const std::string& kind, std::string stored, const std::string& origin);

  bool has_pieces() const { return pieces_ != nullptr; }
  const char* kind() const { return pieces_ ? "sentencepiece" : "words"; }
  const std::string& stored() const { return stored_; }

  void set_languages(std::vector<std::string> languages) { languages_ = std::move(languages); }
  const std::vector<std::string>& languages() const { return languages_; }
  /// The token that asks for `language`.
  Token tag(const std::string& language) const;

  Index size() const { return kFirstWord + length(words_) + length(languages_); }
  /// True if a line's tokens are those of its words, one after another.
  bool splits_at_spaces() const { return splits_at_spaces_; }
  /// The byte pieces that decode to a control character, such as NUL. No translation should have them.
  const std::vector<Token>& control_bytes() const { return control_bytes_; }

  /// Appends the tokens of `text`, without eos.
  void encode(std::string_view text, std::vector<Token>& tokens) const;
  /// One line of text. Special tokens other than unk leave no trace.
  std::string decode(std::span<const Token> tokens) const;
  /// One token as the vocabulary spells it, such as "▁the", "</s>" or the tag ">>de<<".
  std::string piece(Token token) const;

 private:
  std::string stored_;
  std::vector<std::string> words_;  // from kFirstWord on
  std::vector<std::string> languages_;
  std::unordered_map<std::string, Token> word_ids_;
  std::shared_ptr<sentencepiece::SentencePieceProcessor> pieces_;
  std::vector<Token> from_piece_;
  std::vector<int> to_piece_;
  std::vector<Token> control_bytes_;
  bool splits_at_spaces_ = true;
};

}  // namespace deepnet::tools
