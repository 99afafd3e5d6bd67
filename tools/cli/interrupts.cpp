#include "tools/cli/interrupts.hpp"

namespace deepnet::tools {
namespace {

std::atomic<bool> interrupted{false};
std::atomic<int> caught_signal{0};

void note_signal(int signal) {
  caught_signal = signal;
  interrupted = true;
}

// UCX, which some builds of MPI load, takes SIGHUP before main(). So see what nohup left before that.
bool hangup_ignored = false;

void note_inherited_hangup() {
  struct sigaction inherited {};
  sigaction(SIGHUP, nullptr, &inherited);
  hangup_ignored = inherited.sa_handler == SIG_IGN;
}
[[gnu::section(".preinit_array"), gnu::used]] void (*before_libraries)() = note_inherited_hangup;

}  // namespace

void restore_hangup() { std::signal(SIGHUP, hangup_ignored ? SIG_IGN : SIG_DFL); }

Interrupts::Interrupts() {
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &before_[i]);
    struct sigaction action {};
    action.sa_handler = kSignals[i] == SIGHUP && hangup_ignored ? SIG_IGN : note_signal;
    action.sa_flags = SA_RESTART;
    // Only a second Ctrl-C ends the process, since schedulers and shells repeat the other two.
    if (kSignals[i] == SIGINT) action.sa_flags |= SA_RESETHAND;
    sigaction(kSignals[i], &action, nullptr);
  }
}

Interrupts::~Interrupts() {
  // After a signal the handlers stay, so that a repeated one cannot cut the summary short.
  if (interrupted) return;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before_[i], nullptr);
}

const std::atomic<bool>& Interrupts::flag() { return interrupted; }

int Interrupts::status() { return 128 + caught_signal; }

}  // namespace deepnet::tools
