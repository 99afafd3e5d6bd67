#include "tools/io/text.hpp"

#include <utf8proc.h>

#include <bit>
#include <charconv>
#include <memory>

namespace deepnet::tools {
namespace {

template <typename Number>
std::optional<Number> parse_whole(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<char32_t> take_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) {
    text.remove_prefix(1);
    return lead;
  }
  const int bytes = std::countl_one(lead);
  if (bytes < 2 || bytes > 4 || bytes > length(text)) return std::nullopt;
  char32_t value = lead & (0x7fU >> bytes);
  for (int i = 1; i < bytes; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xc0) != 0x80) return std::nullopt;
    value = value << 6 | (next & 0x3f);
  }
  constexpr std::array<char32_t, 5> kShortest{0, 0, 0x80, 0x800, 0x10000};
  if (value < kShortest[bytes] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
    return std::nullopt;
  text.remove_prefix(bytes);
  return value;
}

void append_utf8(std::string& text, char32_t code_point) {
  const int more = int{code_point >= 0x80} + int{code_point >= 0x800} + int{code_point >= 0x10000};
  constexpr std::array<char32_t, 4> kLead{0, 0xc0, 0xe0, 0xf0};
  text += static_cast<char>(kLead[more] | code_point >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code_point >> (6 * i) & 0x3f));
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
  return c == 0x85 || c == 0xa0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) || c == 0x2028 ||
         c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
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

bool is_blank(std::string_view line) { return split_words(line).empty(); }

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

std::optional<double> parse_real(std::string_view text) { return parse_whole<double>(text); }
std::optional<Index> parse_integer(std::string_view text) { return parse_whole<Index>(text); }

std::string with_commas(Index number) {
  std::string digits = std::to_string(number);
  for (Index at = length(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

std::string in_bytes(double bytes) {
  if (bytes < 0x1p30) return fmt::format("{:.0f} MiB", bytes / 0x1p20);
  return bytes < 0x1p40 ? fmt::format("{:.1f} GiB", bytes / 0x1p30)
                        : fmt::format("{:.1f} TiB", bytes / 0x1p40);
}

}  // namespace deepnet::tools
