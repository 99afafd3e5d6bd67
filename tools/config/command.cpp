#include "tools/config/command.hpp"

namespace deepnet::tools {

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
