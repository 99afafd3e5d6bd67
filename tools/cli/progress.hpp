#pragma once

#include <string>

#include "models/training/profile.hpp"
#include "tools/config/run_config.hpp"
#include "tools/data/dataset.hpp"

namespace deepnet::tools {

/// Progress on standard error: one line that is redrawn on a terminal, and plain lines now and then off one.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  /// Whether it is time for another show().
  bool due() const { return since_shown_.seconds() >= (terminal_ ? 0.2 : 5); }
  void show(const std::string& line);
  /// "WHAT: 40%, 12 s left", if one is due.
  void show_share(const std::string& what, double done);
  /// A line that stays.
  void note(const std::string& line);
  void clear();

 private:
  bool terminal_;
  bool drawn_ = false;
  detail::Stopwatch since_start_, since_shown_;
};

/// Says what was read, and warns of what would make a run's figures mislead.
void announce_data(const RunConfig& config, const Dataset& data);

/// Such as "45 s", "3 min 20 s" or "1 h 05 min".
std::string as_duration(double seconds);

}  // namespace deepnet::tools
