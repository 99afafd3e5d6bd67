#include "tools/report/private_paths.hpp"

#include "tools/config/run_config.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

bool takes_paths(std::string_view flag) {
  const std::string name = replace_all(flag, "_", "-");
  const auto is_it = [&](const Setting& setting) {
    return setting.name == name && setting.persistence == Persistence::path;
  };
  return name == "save-dir" || std::ranges::any_of(RunConfig().settings(), is_it);
}

/// The bytes of the first word, in the shell's quoting or Python's.
std::size_t word_size(std::string_view text, bool python) {
  char quote = 0;
  bool escapes = true;
  std::size_t size = 0;
  for (; size < text.size(); ++size) {
    const char letter = text[size];
    if (letter == '\\' && escapes) {
      ++size;
    } else if (quote == 0 && (letter == '\'' || letter == '"')) {
      quote = letter;
      escapes = python || (size > 0 && text[size - 1] == '$');
    } else if (letter == quote) {
      quote = 0;
      escapes = true;
    } else if (quote == 0 && (letter == ' ' || (python && letter == '('))) {
      break;
    }
  }
  return std::min(size + 1, text.size());
}

/// Keeps what opens the value, such as =[" or $', and its last name.
std::string without_folders(std::string_view word, std::size_t value) {
  const std::size_t start = std::min(word.find_first_not_of("[$'\"", value), word.size());
  const std::size_t end = word.find_last_not_of("/ ,)]'\"");
  const std::size_t slash = end == std::string_view::npos ? end : word.rfind('/', end);
  if (slash == std::string_view::npos || slash < start) return std::string(word);
  return std::string(word.substr(0, start)).append(word.substr(slash + 1));
}

std::string with_names_only(std::string_view command) {
  const bool python = command.starts_with("deepnet.");
  std::string result;
  bool in_paths = false;
  while (!command.empty()) {
    const std::string_view word = command.substr(0, word_size(command, python));
    command.remove_prefix(word.size());
    std::size_t value = 0;
    if (python ? !word.starts_with('"') : word.starts_with("--")) {
      const std::size_t start = python ? 0 : 2;
      value = std::min(word.find_first_of("= "), word.size());
      in_paths = takes_paths(word.substr(start, value++ - start));
    }
    result += in_paths ? without_folders(word, value) : std::string(word);
  }
  return result;
}

}  // namespace

void remove_paths(Json& summary) {
  summary.erase("save_dir");
  const Json::json_pointer at("/diagnosis/command");
  if (!summary.contains(at) || !summary[at].is_string()) return;
  summary[at] = with_names_only(summary[at].get<std::string>());
}

}  // namespace deepnet::tools
