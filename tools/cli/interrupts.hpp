#pragma once

#include <array>
#include <atomic>
#include <csignal>

namespace deepnet::tools {

/// Makes SIGHUP do what it did when the process started, whatever a library has set since.
void restore_hangup();

/// While one lives, Ctrl-C, SIGTERM and SIGHUP set a flag instead of ending the process, so that work can be
/// saved. A second Ctrl-C does end it, and SIGHUP stays ignored under nohup.
class Interrupts {
 public:
  Interrupts();
  Interrupts(const Interrupts&) = delete;
  Interrupts& operator=(const Interrupts&) = delete;
  ~Interrupts();

  static const std::atomic<bool>& flag();
  /// 128 plus the signal that was caught, as shells report it.
  static int status();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> before_{};
};

}  // namespace deepnet::tools
