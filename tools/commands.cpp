#include "tools/commands.hpp"

namespace deepnet::tools {

// Each is in the folder of its name, but demo and figures are in sweep/, and export is in interop/.
std::unique_ptr<Command> demo_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> translate_command();
std::unique_ptr<Command> score_command();
std::unique_ptr<Command> diagnose_command();
std::unique_ptr<Command> probe_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> audit_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> figures_command();
std::unique_ptr<Command> schemes_command();
std::unique_ptr<Command> plane_command();
std::unique_ptr<Command> export_command();

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make : {demo_command, train_command, translate_command, score_command, diagnose_command,
                          probe_command, verify_command, audit_command, sweep_command, report_command,
                          figures_command, schemes_command, plane_command, export_command}) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace deepnet::tools
