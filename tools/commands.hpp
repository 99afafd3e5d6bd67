#pragma once

#include "tools/config/command.hpp"

namespace deepnet::tools {

/// Every command, in the order of the help.
std::vector<std::unique_ptr<Command>> all_commands();

}  // namespace deepnet::tools
