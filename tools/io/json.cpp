#include "tools/io/json.hpp"

#include <limits>

#include "tools/io/lines.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {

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

Json read_json(const Path& path) { return parse_json(read_text(path, Index{256} << 20), path.string()); }

std::string to_text(const Json& json, int indent) {
  std::string text = json.dump(indent, ' ', false, Json::error_handler_t::replace);
  if (text.find_first_of("\x7f\xc2") == std::string::npos) return text;
  // JSON allows DEL and the C1 controls as they are, but a terminal obeys them and TOML refuses one.
  std::string escaped;
  for (std::string_view rest = text; !rest.empty();) {
    const Letter letter = take_letter(rest);
    const std::uint32_t c = letter.code_point.value_or(0);
    escaped += c >= 0x7f && c <= 0x9f ? fmt::format("\\u{:04x}", c) : std::string(letter.bytes);
  }
  return escaped;
}

double number_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? found->get<double>()
                                                     : std::numeric_limits<double>::quiet_NaN();
}

void require_version(Index found, Index supported, const std::string& origin) {
  require(found >= 1 && found <= supported,
          "{} has format version {}, and this release reads versions 1 to {}", origin, found, supported);
}

}  // namespace deepnet::tools
