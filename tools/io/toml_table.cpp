#include "tools/io/toml_table.hpp"

#include "tools/io/json.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

/// toml++ recurses once for each bracket or dot, so depth is refused before it parses.
void check_nesting(const std::string& text, const std::string& origin) {
  int brackets = 0;
  for (const std::string_view line : split(text, '\n')) {
    int dots = 0;
    char quote = 0;
    for (std::size_t i = 0; i < line.size() && (quote != 0 || line[i] != '#'); ++i) {
      const char letter = line[i];
      if (quote != 0) {
        if (letter == '\\' && quote == '"') ++i;
        if (letter == quote) quote = 0;
        continue;
      }
      if (letter == '"' || letter == '\'') quote = letter;
      brackets += int{letter == '[' || letter == '{'} - int{letter == ']' || letter == '}'};
      dots = letter == ',' ? 0 : dots + int{letter == '.'};
      require(std::max(brackets, dots) <= kMaxNesting, "{} nests deeper than the limit of {}", origin,
              kMaxNesting);
    }
  }
}

}  // namespace

toml::table parse_toml(const std::string& text, const std::string& origin) {
  check_nesting(text, origin);
  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    const toml::source_position& at = error.source().begin;
    const std::vector<std::string_view> lines = split(text, '\n');
    const bool repeated = error.description().find("redefine") != std::string_view::npos;
    fail("{}, line {}: {}: {:.100}", origin, at.line,
         repeated
             ? "this key is already set"
             : fmt::format("not TOML from character {}; write key = value, with text in quotes", at.column),
         lines[std::clamp<std::size_t>(at.line, 1, lines.size()) - 1]);
  }
  return table;
}

}  // namespace deepnet::tools
