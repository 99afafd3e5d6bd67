#include "tools/data/vocabulary.hpp"

#include <algorithm>

#include "tools/io/text.hpp"

namespace deepnet::tools {

Vocabulary Vocabulary::of_words(const std::vector<std::string>& words) {
  Vocabulary vocabulary;
  std::vector<std::string> distinct;
  for (const std::string& word : words) {
    const std::vector<std::string_view> spellings = split(word, ' ');
    if (vocabulary.word_ids_.contains(std::string(spellings.front()))) continue;
    for (const std::string_view spelling : spellings)
      vocabulary.word_ids_.emplace(spelling, static_cast<Token>(vocabulary.size()));
    vocabulary.words_.emplace_back(spellings.front());
    distinct.push_back(word);
  }
  vocabulary.stored_ = join(distinct, "\n");
  return vocabulary;
}

Vocabulary Vocabulary::of_foreign(ForeignOrigin origin, Index size) {
  Vocabulary vocabulary;
  vocabulary.origin_ = std::make_shared<const ForeignOrigin>(std::move(origin));
  vocabulary.foreign_size_ = size;
  return vocabulary;
}

Vocabulary Vocabulary::restore(const std::string& kind, std::string stored, const std::string& origin) {
  if (kind == "sentencepiece") return of_pieces(std::move(stored), "the vocabulary in " + origin);
  require(kind == "words", "{} has a vocabulary of the unknown kind '{}'", origin, kind);
  const std::vector<std::string_view> words = split(stored, '\n');
  return of_words({words.begin(), words.end()});
}

std::vector<Token> Vocabulary::tag(const std::string& language) const {
  const auto found = std::find(languages_.begin(), languages_.end(), language);
  require<UsageError>(
      found != languages_.end(), "the model does not translate into '{}'; {}", language,
      languages_.empty() ? "it has one direction and no tags" : "it knows " + join(languages_, ", "));
  if (!tagged_) return {};
  return {static_cast<Token>(size() - (languages_.end() - found))};
}

std::vector<Token> Vocabulary::chosen_tag(const std::string& language) const {
  require<UsageError>(!language.empty() || languages_.size() <= 1,
                      "this model translates into {}; choose one with --to", join(languages_, ", "));
  if (language.empty() && languages_.empty()) return {};
  return tag(language.empty() ? languages_.front() : language);
}

void Vocabulary::encode(std::string_view text, std::vector<Token>& tokens) const {
  const std::string usual = composed(text);
  if (has_pieces()) return encode_pieces_(usual, tokens);
  for (const std::string_view word : split_words(usual)) {
    const auto found = word_ids_.find(std::string(word));
    tokens.push_back(found != word_ids_.end() ? found->second : kUnk);
  }
}

std::string Vocabulary::piece(Token token) const {
  if (token < kFirstWord) return kSpecialTokens.at(token);
  const Index word = token - kFirstWord;
  return word < length(words_) ? words_[word] : fmt::format(">>{}<<", languages_.at(word - length(words_)));
}

std::string Vocabulary::decode(std::span<const Token> tokens) const {
  std::vector<Token> shown(tokens.begin(), tokens.end());
  std::erase_if(shown, [&](Token token) { return token < kUnk || token >= kFirstWord + length(words_); });
  if (has_pieces()) return squeeze_spaces(decode_pieces_(shown));  // bytes may decode to a newline
  std::vector<std::string> words(shown.size());
  std::ranges::transform(shown, words.begin(), [&](Token token) { return piece(token); });
  return join(words, " ");
}

}  // namespace deepnet::tools
