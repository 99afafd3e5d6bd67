#include "tools/commands/command.hpp"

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
