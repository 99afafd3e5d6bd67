#include "tools/cli/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "tools/evaluate/tokenizers.hpp"
#include "tools/io/console.hpp"

namespace deepnet::tools {

Progress::Progress() : terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::show(const std::string& line) {
  since_shown_ = {};
  if (!terminal_) return note(line);
  winsize size{};
  const bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  // A wrapped line cannot be redrawn.
  const std::string fitted = line.substr(0, known ? size.ws_col - 1 : line.size());
  std::fputs(("\r" + fitted + "\x1b[K").c_str(), stderr);
  drawn_ = true;
}

void Progress::show_share(const std::string& what, double done) {
  if (due() && done > 0)
    show(fmt::format("{}: {:.0f}%, {} left", what, 100 * done,
                     as_duration(since_start_.seconds() * (1 - done) / done)));
}

void Progress::note(const std::string& line) {
  clear();
  tools::note(line);
}

void Progress::clear() {
  if (drawn_) std::fputs("\r\x1b[K", stderr);
  drawn_ = false;
}

void announce_data(const RunConfig& config, const Dataset& data) {
  note(fmt::format("data: {}{}", data.description,
                   data.held_out ? "" : "; no validation files, so a sample of these stands in"));
  if (!data.first_pair.empty()) note("the first is: " + data.first_pair);
  if (data.unknown_share > 0)
    warn(fmt::format("{:.3g}% of the training tokens are unknown to the vocabulary, and become ⁇",
                     100 * data.unknown_share));
  if (config.data.text.is_language_model()) return;
  for (const ValidationSet& set : data.validation)
    warn_if_unspaced(set.references, config.valid_tokenize, "--valid-tokenize");
}

std::string as_duration(double seconds) {
  const Index whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  return whole < 3600 ? fmt::format("{} min {:02} s", whole / 60, whole % 60)
                      : fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace deepnet::tools
