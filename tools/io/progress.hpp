#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

#include "engine/stopwatch.hpp"
#include "tools/io/caller.hpp"
#include "tools/io/console.hpp"

namespace deepnet::tools {

/// Progress for the listener: one line that is redrawn on a terminal, and plain lines now and then off one.
class Progress {
 public:
  explicit Progress(const Caller& caller);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// Whether it is time for another show().
  bool due() const;
  void show(const std::string& line);
  /// A line that stays.
  void note(const std::string& line);
  /// As in StageCallback. A stage that lasts is shown with the time that is left, or else that it has taken.
  void stage(std::string_view name, double done = 0);
  StageCallback on_stage() {
    return [this](std::string_view name, double done) { stage(name, done); };
  }

 private:
  void clear();
  /// A stage may be one long call, so a thread of its own shows it.
  void tick();

  const Caller& caller_;
  bool terminal_;
  bool drawn_ = false;
  bool ended_ = false;
  std::string stage_;
  double done_ = 0;
  double seconds_when_done_ = 0;  // into the stage, when done_ was last told
  Stopwatch since_shown_, since_stage_;
  mutable std::recursive_mutex mutex_;
  std::condition_variable_any ending_;
  std::thread ticker_;
};

/// Such as "45 s", "3 min 20 s" or "1 h 05 min".
std::string as_duration(double seconds);

}  // namespace deepnet::tools
