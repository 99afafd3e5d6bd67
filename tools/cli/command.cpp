#include "tools/cli/command.hpp"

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

}  // namespace deepnet::tools
