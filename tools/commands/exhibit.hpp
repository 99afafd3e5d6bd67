#pragma once

#include "tools/commands/command.hpp"
#include "tools/studies/exhibit.hpp"

namespace deepnet::tools {

/// What to print of an exhibit's runs, above the laws.
using RunsText = std::string (*)(const std::vector<Cell>& cells, const std::vector<Summary>& summaries);

/// The command `demo` or `figures`.
std::unique_ptr<Command> exhibit_command(const Command::About& about, ExhibitPlan plan, RunsText runs_text);

}  // namespace deepnet::tools
