#pragma once

#include "tools/config/command.hpp"

namespace deepnet::tools {

std::string program_help(const std::vector<std::unique_ptr<Command>>& commands);
/// An example, the flags that matter most, and then the others by group.
std::string command_help(const Command::About& about, const Settings& flags);

}  // namespace deepnet::tools
