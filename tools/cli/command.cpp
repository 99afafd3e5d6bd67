#include "tools/cli/command.hpp"

#include <csignal>

namespace deepnet::tools {

#define DEEPNET_COMMANDS(X) \
  X(demo)                   \
  X(train)                  \
  X(translate) X(score) X(probe) X(verify) X(audit) X(sweep) X(report) X(figures) X(schemes) X(export)

#define DEEPNET_DECLARE(name) std::unique_ptr<Command> name##_command();
DEEPNET_COMMANDS(DEEPNET_DECLARE)

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
#define DEEPNET_ADD(name) commands.push_back(name##_command());
  DEEPNET_COMMANDS(DEEPNET_ADD)
  return commands;
}

namespace {

std::atomic<bool> interrupted{false};
std::atomic<int> caught_signal{0};

void note_signal(int signal) {
  caught_signal = signal;
  interrupted = true;
}

}  // namespace

const std::atomic<bool>& catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = note_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);  // schedulers send it more than once
  action.sa_flags |= SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
  return interrupted;
}

int interrupted_status() { return 128 + caught_signal; }

}  // namespace deepnet::tools
