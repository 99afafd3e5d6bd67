#include "tools/io/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>

#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

void write_output(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0) return;
  throw OutputFailed(errno);
}

}  // namespace

OutputFailed::OutputFailed(int error_number)
    : Error("cannot write to standard output: " + std::generic_category().message(error_number)),
      closed(error_number == EPIPE) {}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Letter letter = take_letter(text);
    const char32_t c = letter.code_point.value_or(0);
    if ((c >= ' ' && c < 0x7f) || c > 0x9f || c == '\n' || c == '\t') {
      shown += letter.bytes;
      continue;
    }
    for (const char byte : letter.bytes) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return shown;
}

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  if (printable(word) == word) return "'" + replace_all(word, "'", R"('\'')") + "'";
  return "$'" + printable(replace_all(replace_all(word, "\\", "\\\\"), "'", "\\'")) + "'";
}

void print(std::string_view text) { write_output(printable(text)); }

void print_data(std::string_view text) {
  if (isatty(STDOUT_FILENO) != 0) return print(text);
  write_output(text);
}

void note(std::string_view line) { std::fputs((printable(line) + "\n").c_str(), stderr); }

void warn(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> given;
  const std::lock_guard lock(mutex);
  if (given.insert(message).second) note("warning: " + message);
}

}  // namespace deepnet::tools
