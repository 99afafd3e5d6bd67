#include "tools/translate/long_source.hpp"

#include "engine/division.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

bool is_among(char32_t letter, std::u32string_view letters) {
  return letters.find(letter) != std::u32string_view::npos;
}

void cut_between_words(std::span<const Token> tokens, const Vocabulary& vocabulary, Index most,
                       std::vector<std::vector<Token>>& pieces) {
  while (length(tokens) > most) {
    const Index even = divided_up(length(tokens), divided_up(length(tokens), most));
    Index cut = even;
    while (cut > 0 && !vocabulary.starts_word(tokens[cut])) --cut;
    if (cut == 0) cut = even;
    pieces.emplace_back(tokens.begin(), tokens.begin() + cut);
    tokens = tokens.subspan(cut);
  }
  pieces.emplace_back(tokens.begin(), tokens.end());
}

}  // namespace

std::vector<std::string_view> sentences_of(std::string_view line) {
  constexpr std::u32string_view kStops = U".!?…؟।";
  constexpr std::u32string_view kStopsWithNoSpace = U"。！？";
  constexpr std::u32string_view kClosers = U"\"')]»«”“’」』）";
  std::vector<std::string_view> sentences;
  const char* start = line.data();
  Index word_letters = 0;
  while (!line.empty()) {
    const char32_t letter = take_letter(line).code_point.value_or('?');
    const Index before = std::exchange(word_letters, letter == ' ' ? 0 : word_letters + 1);
    const bool needs_space = is_among(letter, kStops);
    if (!needs_space && !is_among(letter, kStopsWithNoSpace)) continue;
    for (std::string_view rest = line;
         !rest.empty() && is_among(take_letter(rest).code_point.value_or(0), kClosers);)
      line = rest;
    const bool abbreviates = letter == '.' && before > 0 && before <= 2;
    if (line.empty() || (needs_space && (line.front() != ' ' || abbreviates))) continue;
    sentences.emplace_back(start, line.data() - start);
    start = line.data();
  }
  sentences.emplace_back(start, line.data() - start);
  return sentences;
}

std::vector<std::vector<Token>> pieces_of(std::string_view line, const Vocabulary& vocabulary,
                                          PieceLengths lengths) {
  std::vector<Token> tokens;
  vocabulary.encode(line, tokens);
  if (tokens.empty()) return {};
  if (length(tokens) <= lengths.usual) return {tokens};
  const bool is_too_long = length(tokens) > lengths.most;
  std::vector<std::vector<Token>> pieces;
  for (const std::string_view sentence : sentences_of(line)) {
    tokens.clear();
    vocabulary.encode(sentence, tokens);
    if (!tokens.empty())
      cut_between_words(tokens, vocabulary, is_too_long ? lengths.usual : lengths.most, pieces);
  }
  return pieces;
}

std::vector<std::vector<Token>> even_pieces_of(std::string_view line, const Vocabulary& vocabulary,
                                               Index most) {
  std::vector<Token> tokens;
  vocabulary.encode(line, tokens);
  std::vector<std::vector<Token>> pieces;
  if (!tokens.empty()) cut_between_words(tokens, vocabulary, most, pieces);
  return pieces;
}

}  // namespace deepnet::tools
