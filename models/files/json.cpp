#include "models/files/json.hpp"

namespace deepnet::detail {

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
  if (text.find_first_of("\x7f\xc2") == std::string::npos) return text;
  // JSON allows DEL and the C1 controls as they are, but a terminal obeys them and TOML refuses one. In
  // UTF-8 a C1 control is the byte C2, then its own number.
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_c1 = text[i] == '\xc2' && static_cast<unsigned char>(text[i + 1]) <= 0x9f;
    if (is_c1) ++i;
    if (is_c1 || text[i] == '\x7f') {
      escaped += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[i]));
    } else {
      escaped += text[i];
    }
  }
  return escaped;
}

}  // namespace deepnet::detail
