#pragma once

#include "tools/config/command.hpp"

namespace deepnet::tools {

// Each is in the folder of its name, but demo and figures are in sweep/, reach in probe/, and export in
// interop/.
std::unique_ptr<Command> demo_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> translate_command();
std::unique_ptr<Command> score_command();
std::unique_ptr<Command> eval_command();
std::unique_ptr<Command> generate_command();
std::unique_ptr<Command> diagnose_command();
std::unique_ptr<Command> probe_command();
std::unique_ptr<Command> reach_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> audit_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> figures_command();
std::unique_ptr<Command> schemes_command();
std::unique_ptr<Command> plane_command();
std::unique_ptr<Command> export_command();

/// Every command, in the order of the help.
std::vector<std::unique_ptr<Command>> all_commands();

}  // namespace deepnet::tools
