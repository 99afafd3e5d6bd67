#pragma once

// All that the program says goes through here, so that users' text reaches a terminal only as text.

#include <functional>
#include <string>
#include <string_view>

#include "engine/error.hpp"

namespace deepnet::tools {

/// Told what long work is doing, such as "saving", and the share of that stage that is done, or 0 if that is
/// not known. The empty stage ends the last one.
using StageCallback = std::function<void(std::string_view stage, double done)>;
inline void ignore_stage(std::string_view /*stage*/, double /*done*/) {}

/// `text` with control characters other than newline and tab, and bytes that are not UTF-8, written as \x1b.
std::string printable(std::string_view text);
/// The same with newlines too, for a user's name of a file within a line of ours.
std::string one_line(std::string_view text);
/// `word` as one would type it in a shell.
std::string shell_quoted(std::string_view word);

/// Standard output cannot be written.
struct OutputFailed : Error {
  explicit OutputFailed(int error_number);
  bool closed;  ///< its reader has gone, as `head` does
};

/// Writes printable(text) to standard output.
void print(std::string_view text);
/// Writes text that another program may read, such as translations: it is escaped only for a terminal.
void print_data(std::string_view text);

/// Where notes, warnings and progress go. As this class stands, that is standard error. Any thread may call
/// it, with text that is printable(). It never fails, since no run should end for want of a listener.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void note(const std::string& line);
  virtual void warn(const std::string& message);
  virtual bool can_redraw() const;
  /// Replaces the line of progress. The empty line removes it.
  virtual void redraw(const std::string& line);
};
Listener& listener();
/// `other` must last as long as the process.
void use_listener(Listener& other);

void note(std::string_view line);
/// The same warning is given once, until forget_warnings().
void warn(const std::string& message);
void forget_warnings();

}  // namespace deepnet::tools
