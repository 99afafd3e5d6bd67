#include "tools/score/tokenizers.hpp"

#include "tools/io/console.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

using CodeRange = std::pair<char32_t, char32_t>;

/// What sacreBLEU takes for Chinese. It means U+20000 to U+2A6D6 by the first range, but writes that with
/// four-digit escapes, so it gets dashes, quotes and symbols instead. Scores compare only if that is kept.
constexpr std::array<CodeRange, 13> kChinese{{{0x2001, 0x2a6d},
                                              {0x2e80, 0x2fdf},
                                              {0x2ff0, 0x303f},
                                              {0x3100, 0x312f},
                                              {0x31a0, 0x31ef},
                                              {0x3200, 0x4db5},
                                              {0x4e00, 0x9fbb},
                                              {0xf900, 0xfa2d},
                                              {0xfa30, 0xfa6a},
                                              {0xfa70, 0xfad9},
                                              {0xfe10, 0xfe1f},
                                              {0xfe30, 0xfe4f},
                                              {0xff00, 0xffef}}};

/// Scripts with no spaces between words: Thai to Myanmar, Khmer, kana, and Han.
constexpr std::array<CodeRange, 5> kUnspaced{
    {{0x0e00, 0x109f}, {0x1780, 0x17ff}, {0x3040, 0x30ff}, {0x3400, 0x9fff}, {0x20000, 0x323af}}};

bool is_within(const Letter& letter, std::span<const CodeRange> ranges) {
  const char32_t c = letter.code_point.value_or(0);
  return std::ranges::any_of(ranges,
                             [&](const CodeRange& range) { return c >= range.first && c <= range.second; });
}

/// Puts spaces around the first or the second letter of each pair that matches, never using a letter twice.
template <typename Matches>
std::string set_apart(const std::string& text, bool second, Matches matches) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i + 1 == text.size() || !matches(text[i], text[i + 1])) {
      result += text[i];
      continue;
    }
    result +=
        second ? std::string{text[i], ' ', text[i + 1], ' '} : std::string{' ', text[i], ' ', text[i + 1]};
    ++i;
  }
  return result;
}

/// The rules of WMT's mteval-v13a: punctuation stands alone, except within a number.
std::string split_punctuation(const std::string& line) {
  std::string text;
  for (const char letter : line) {
    const bool alone =
        std::string_view(" !\"#$%&()*+/:;<=>?@[\\]^_`{|}~").find(letter) != std::string_view::npos;
    text += alone ? std::string{' ', letter, ' '} : std::string{letter};
  }
  const auto digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto stop = [](char c) { return c == '.' || c == ','; };
  text = set_apart(text, true, [&](char a, char b) { return !digit(a) && stop(b); });
  text = set_apart(text, false, [&](char a, char b) { return stop(a) && !digit(b); });
  return set_apart(text, true, [&](char a, char b) { return digit(a) && b == '-'; });
}

std::string without_markup(std::string line) {
  for (const auto& [from, to] :
       {std::pair("<skipped>", ""), {"&quot;", "\""}, {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}}) {
    line = replace_all(line, from, to);
  }
  return line;
}

/// Puts spaces around every letter, or around the Chinese ones.
std::string split_letters(std::string_view line, bool all) {
  std::string text;
  while (!line.empty()) {
    const Letter letter = take_letter(line);
    const char* space = all || is_within(letter, kChinese) ? " " : "";
    text.append(space).append(letter.bytes).append(space);
  }
  return text;
}

}  // namespace

std::string tokenize(const std::string& line, Tokenizer tokenizer) {
  if (tokenizer == Tokenizer::mteval_13a) return split_punctuation(" " + without_markup(line) + " ");
  if (tokenizer == Tokenizer::zh) return split_punctuation(split_letters(squeeze_spaces(line), false));
  return tokenizer == Tokenizer::characters ? split_letters(line, true) : line;
}

bool is_unspaced(const std::vector<std::string>& references) {
  Index letters = 0;
  Index unspaced = 0;
  Index gaps = 0;
  for (const std::string& line : references) {
    const std::vector<std::string_view> words = split_words(line);
    gaps += std::max<Index>(0, length(words) - 1);
    for (std::string_view word : words) {
      for (; !word.empty(); ++letters) unspaced += is_within(take_letter(word), kUnspaced) ? 1 : 0;
    }
  }
  // Text that has been cut into words has a space every two to four letters.
  return 3 * unspaced > letters && 6 * gaps < unspaced;
}

void warn_if_unspaced(const std::vector<std::string>& references, Tokenizer tokenizer, const char* flag) {
  if (tokenizer == Tokenizer::zh || tokenizer == Tokenizer::characters || !is_unspaced(references)) return;
  warn(fmt::format(
      "the references have few spaces between words, so BLEU under {} is near 0 even for a perfect "
      "translation; use {} zh for Chinese, or {} char",
      kTokenizers[tokenizer], flag, flag));
}

}  // namespace deepnet::tools
