#include "tools/io/text.hpp"

#include <utf8proc.h>

#include <charconv>
#include <memory>

#ifdef __EMSCRIPTEN__  // whose std::from_chars reads only integers
#include <fast_float/fast_float.h>
#endif

namespace deepnet::tools {
namespace {

#ifdef __EMSCRIPTEN__
auto from_chars(const char* first, const char* last, double& value) {
  return fast_float::from_chars(first, last, value);
}
#endif
using std::from_chars;

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<char32_t> take_code_point(std::string_view& text) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t bytes =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), length(text), &code_point);
  if (bytes <= 0) return std::nullopt;
  text.remove_prefix(bytes);
  return code_point;
}

Letter take_letter(std::string_view& text) {
  const std::string_view before = text;
  const std::optional<char32_t> code_point = take_code_point(text);
  if (!code_point) text.remove_prefix(1);
  return {before.substr(0, before.size() - text.size()), code_point};
}

std::string_view first_bytes(std::string_view text, Index most) {
  while (most > 0 && most < length(text) && (text[most] & 0xc0) == 0x80) --most;
  return text.substr(0, most);
}

std::string composed(std::string_view text) {
  const auto below_the_accents = [](char byte) { return static_cast<unsigned char>(byte) < 0xcc; };  // U+0300
  if (std::ranges::all_of(text, below_the_accents)) return std::string(text);
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), length(text), &result,
                   static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(result, std::free);
  require(size >= 0, "cannot normalise text: {}", utf8proc_errmsg(size));
  return {result, result + size};
}

bool is_space(char32_t c) {
  if (c < 0x80) return (c >= 0x09 && c <= 0x0d) || (c >= 0x1c && c <= 0x20);
  const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(c));
  return property.category == UTF8PROC_CATEGORY_ZS || property.bidi_class == UTF8PROC_BIDI_CLASS_WS ||
         property.bidi_class == UTF8PROC_BIDI_CLASS_B;
}

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  const char* start = line.data();
  while (!line.empty()) {
    const char* here = line.data();
    const std::optional<char32_t> letter = take_code_point(line);
    if (!letter) {
      line.remove_prefix(1);
    } else if (is_space(*letter)) {
      if (here > start) words.emplace_back(start, here - start);
      start = line.data();
    }
  }
  if (line.data() > start) words.emplace_back(start, line.data() - start);
}

std::vector<std::string_view> split_words(std::string_view line) {
  std::vector<std::string_view> words;
  split_words(line, words);
  return words;
}

bool is_blank(std::string_view line) {
  while (!line.empty()) {
    const char32_t letter = take_code_point(line).value_or('?');
    const utf8proc_property_t& property = *utf8proc_get_property(static_cast<utf8proc_int32_t>(letter));
    const bool unseen = property.ignorable != 0 || property.category == UTF8PROC_CATEGORY_CC;
    if (!is_space(letter) && !unseen) return false;
  }
  return true;
}

std::string squeeze_spaces(std::string_view line) { return join(split_words(line), " "); }

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string lower_case(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos; done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  return result.append(text, done);
}

std::optional<double> parse_real(std::string_view text) { return parse_whole<double>(text); }
std::optional<Index> parse_integer(std::string_view text) { return parse_whole<Index>(text); }

double to_digits(int digits, double value) {
  return parse_real(fmt::format("{:.{}g}", value, digits)).value_or(value);
}

}  // namespace deepnet::tools
