#include "tools/io/console.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <mutex>
#include <set>

#include "models/files/json.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

void write_output(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0) return;
  throw OutputFailed(errno);
}

Listener standard_error;
Listener* current_listener = &standard_error;

std::mutex warnings_mutex;
std::set<std::string> warnings_given;

}  // namespace

OutputFailed::OutputFailed(int error_number)
    : Error("cannot write to standard output: " + std::generic_category().message(error_number)),
      closed(error_number == EPIPE) {}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const Letter letter = take_letter(text);
    const char32_t c = letter.code_point.value_or(0);
    if (letter.code_point && (!is_control(c) || c == '\n' || c == '\t')) {
      shown += letter.bytes;
      continue;
    }
    for (const char byte : letter.bytes) shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
  return shown;
}

std::string one_line(std::string_view text) { return replace_all(printable(text), "\n", "\\x0a"); }

std::string shell_quoted(std::string_view word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("+,-./:=@_").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  if (one_line(word) == word) return "'" + replace_all(word, "'", R"('\'')") + "'";
  return "$'" + one_line(replace_all(replace_all(word, "\\", "\\\\"), "'", "\\'")) + "'";
}

void print(std::string_view text) { write_output(printable(text)); }

void print_data(std::string_view text) {
  if (isatty(STDOUT_FILENO) != 0) return print(text);
  write_output(text);
}

void Listener::note(const std::string& line) { std::fputs((line + "\n").c_str(), stderr); }

void Listener::warn(const std::string& message) { note("warning: " + message); }

bool Listener::can_redraw() const { return isatty(STDERR_FILENO) != 0; }

void Listener::redraw(const std::string& line) {
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  // A wrapped line cannot be redrawn.
  const std::string fitted = line.substr(0, known ? size.ws_col - 1 : line.size());
  std::fputs(("\r" + fitted + "\x1b[K").c_str(), stderr);
}

Listener& listener() { return *current_listener; }

void use_listener(Listener& other) { current_listener = &other; }

void note(std::string_view line) { listener().note(printable(line)); }

void warn(const std::string& message) {
  const std::lock_guard lock(warnings_mutex);
  if (warnings_given.insert(message).second) listener().warn(one_line(message));
}

void forget_warnings() {
  const std::lock_guard lock(warnings_mutex);
  warnings_given.clear();
}

}  // namespace deepnet::tools
