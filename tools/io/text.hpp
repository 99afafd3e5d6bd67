#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/files/amounts.hpp"

namespace deepnet::tools {

/// Takes one code point off the front of `text`; nothing, and no change, if that is not valid UTF-8.
std::optional<char32_t> take_code_point(std::string_view& text);

struct Letter {
  std::string_view bytes;
  std::optional<char32_t> code_point;  ///< nothing for a byte that is not valid UTF-8
};
/// Takes a code point, or else one byte, off the front of `text`.
Letter take_letter(std::string_view& text);
/// At most `most` bytes of `text`, cut between code points.
std::string_view first_bytes(std::string_view text, Index most);

/// Valid UTF-8 in Unicode's form NFC, so that "e" and a combining accent become the one letter "é".
std::string composed(std::string_view text);

/// What Python's str.split() takes for a space, which includes tabs and no-break spaces.
bool is_space(char32_t code_point);
/// Fills `words` with what lies between runs of spaces.
void split_words(std::string_view line, std::vector<std::string_view>& words);
std::vector<std::string_view> split_words(std::string_view line);
/// Whether there is nothing to see: only spaces, controls, and such as the zero-width space U+200B.
bool is_blank(std::string_view line);
/// The words of a line with one plain space between them.
std::string squeeze_spaces(std::string_view line);

/// The parts between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);

/// With A to Z as a to z.
std::string lower_case(std::string text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

template <typename Words>
std::string join(const Words& words, std::string_view separator) {
  std::string text;
  bool first = true;
  for (const auto& word : words) {
    if (!first) text += separator;
    text += word;
    first = false;
  }
  return text;
}

/// Nothing unless all of `text` is the number.
std::optional<double> parse_real(std::string_view text);
std::optional<Index> parse_integer(std::string_view text);
/// Rounds to so many significant digits, so that the number prints as short as that.
double to_digits(int digits, double value);

}  // namespace deepnet::tools
