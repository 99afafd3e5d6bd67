#include "models/files/json.hpp"

namespace deepnet {

Json parse_json(std::string_view text, const std::string& origin) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quoted && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted) {
      depth += int{text[i] == '[' || text[i] == '{'} - int{text[i] == ']' || text[i] == '}'};
      require(depth <= kMaxNesting, "{} nests deeper than the limit of {}", origin, kMaxNesting);
    }
  }
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    if (error.byte > text.size()) fail("{} is not valid JSON: it ends too soon", origin);
    const std::string_view before = text.substr(0, error.byte - 1);
    fail("{} is not valid JSON: it goes wrong at line {}, byte {}", origin,
         1 + std::ranges::count(before, '\n'), before.size() - before.rfind('\n'));
  } catch (const Json::out_of_range&) {
    fail("{} holds a number that is too large", origin);
  }
}

std::string to_text(const Json& json, int indent) {
  std::string text = json.dump(indent, ' ', false, Json::error_handler_t::replace);
  if (text.find_first_of("\x7f\xc2\xe2") == std::string::npos) return text;
  // JSON allows these as they are, but a terminal obeys them, and TOML refuses DEL.
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto bits = [&](std::size_t ahead) -> char32_t { return text[i + ahead] & 0x3f; };
    char32_t letter = text[i] == '\x7f' ? 0x7f : ' ';
    if (text[i] == '\xc2') letter = 0x80 | bits(1);
    if (text[i] == '\xe2') letter = 0x2000 | bits(1) << 6 | bits(2);
    if (!is_control(letter)) {
      escaped += text[i];
      continue;
    }
    escaped += fmt::format("\\u{:04x}", static_cast<unsigned>(letter));
    i += int{letter >= 0x80} + int{letter >= 0x800};
  }
  return escaped;
}

}  // namespace deepnet
