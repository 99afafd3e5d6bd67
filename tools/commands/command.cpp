#include "tools/commands/command.hpp"

namespace deepnet::tools {

std::vector<std::unique_ptr<Command>> all_commands() {
  std::vector<std::unique_ptr<Command>> commands;
  for (const auto make :
       {demo_command, train_command, translate_command, score_command, probe_command, verify_command,
        audit_command, sweep_command, report_command, figures_command, schemes_command, export_command}) {
    commands.push_back(make());
  }
  return commands;
}

Outcome Command::call(const Flags& flags, Caller& caller) {
  flags.apply(settings());
  Outcome outcome = run(flags, caller);
  if (json_ && !outcome.json.is_null()) outcome.text = to_text(outcome.json) + "\n";
  return outcome;
}

std::string message_of(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory";
  if (const auto* failure = dynamic_cast<const std::filesystem::filesystem_error*>(&error))
    return fmt::format("cannot use {}: {}", failure->path1().string(), failure->code().message());
  if (dynamic_cast<const Json::exception*>(&error) != nullptr)
    return "a run's summary.json lacks a field, or has one of the wrong type";
  return error.what();
}

}  // namespace deepnet::tools
