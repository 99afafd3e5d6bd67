#pragma once

#include <functional>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "tools/data/foreign_origin.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

using WordCounts = std::vector<std::pair<std::string_view, Index>>;

/// The names of pad, bos, eos and unk.
inline constexpr std::array<const char*, kFirstWord> kSpecialTokens{"<pad>", "<s>", "</s>", "<unk>"};

/// Text longer than this many bytes a token cannot fit the limit, so it need not be encoded to find that out.
inline constexpr Index kMostBytesInToken = 64;

/// Turns text into tokens and back. Ids 0 to 3 are pad, bos, eos and unk; then come the words or pieces; then
/// a tag for each target language, if there are several.
class Vocabulary {
 public:
  /// Whole words. After a space, a word may have other spellings, which are read but never written.
  static Vocabulary of_words(const std::vector<std::string>& words);
  /// A SentencePiece model's pieces, whatever ids it gives its own special ones.
  static Vocabulary of_pieces(std::string model, const std::string& origin);
  static Vocabulary of_pieces(const Path& model_file);
  struct Learning {
    Index size = 0;                  ///< the most ids
    bool letters_are_extra = false;  ///< the size is without the letters, of which Chinese has thousands
    /// Otherwise the rarest letters and those within markers such as <unk> may get no piece.
    bool every_letter = true;
    bool long_words_too = true;  ///< as text without spaces has
  };
  /// Byte-pair encoding, from words and their counts.
  static Vocabulary learn(const WordCounts& counts, const Learning& learning);
  /// That of a model from transformers. Its ids are its own, and only origin() can encode or decode.
  static Vocabulary of_foreign(ForeignOrigin origin, Index size);
  /// From what kind() and stored() gave.
  static Vocabulary restore(const std::string& kind, std::string stored, const std::string& origin);

  bool has_pieces() const { return static_cast<bool>(encode_pieces_); }
  const char* kind() const { return origin_ ? "transformers" : has_pieces() ? "sentencepiece" : "words"; }
  /// Null for a vocabulary of our own.
  const ForeignOrigin* origin() const { return origin_.get(); }
  const std::string& stored() const { return stored_; }

  /// stored(), without the paths that SentencePiece's trainer notes in a model.
  std::string to_share() const;

  /// With `tagged`, each has a token that asks for it.
  void set_languages(std::vector<std::string> languages, bool tagged) {
    languages_ = std::move(languages);
    tagged_ = tagged && !languages_.empty();
  }
  const std::vector<std::string>& languages() const { return languages_; }
  bool has_tags() const { return tagged_; }
  /// What starts a source that is to be put into `language`: its tag, or nothing.
  std::vector<Token> tag(const std::string& language) const;
  /// The same for a user's --to, which may be empty if there is no choice.
  std::vector<Token> chosen_tag(const std::string& language) const;

  Index size() const {
    return origin_ ? foreign_size_ : kFirstWord + length(words_) + (tagged_ ? length(languages_) : 0);
  }
  /// True if a line's tokens are those of its words, one after another.
  bool splits_at_spaces() const { return splits_at_spaces_; }
  /// The byte pieces that decode to a control character, such as NUL. No translation should have them.
  const std::vector<Token>& control_bytes() const { return control_bytes_; }

  /// Appends the tokens of `text`, without eos.
  void encode(std::string_view text, std::vector<Token>& tokens) const;
  /// One line of text. Special tokens other than unk leave no trace.
  std::string decode(std::span<const Token> tokens) const;
  /// Whether the token is the first of a word.
  bool starts_word(Token token) const { return !has_pieces() || piece(token).starts_with("▁"); }
  /// One token as the vocabulary spells it, such as "▁the", "</s>" or the tag ">>de<<".
  std::string piece(Token token) const;

 private:
  std::shared_ptr<const ForeignOrigin> origin_;
  Index foreign_size_ = 0;
  std::string stored_;
  std::vector<std::string> words_;  // from kFirstWord on
  std::vector<std::string> languages_;
  std::unordered_map<std::string, Token> word_ids_;
  std::function<void(std::string_view, std::vector<Token>&)> encode_pieces_;
  std::function<std::string(std::span<const Token>)> decode_pieces_;
  std::vector<Token> control_bytes_;
  bool splits_at_spaces_ = true;
  bool tagged_ = false;
};

}  // namespace deepnet::tools
