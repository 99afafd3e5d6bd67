#include "tools/commands.hpp"

namespace deepnet::tools {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {demo_command, train_command, translate_command, score_command, eval_command, generate_command,
        diagnose_command, probe_command, reach_command, verify_command, audit_command, sweep_command,
        report_command, figures_command, schemes_command, plane_command, export_command}) {
    commands.push_back(make());
  }
  return commands;
}

}  // namespace deepnet::tools
