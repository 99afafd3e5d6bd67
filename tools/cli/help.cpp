#include "tools/cli/help.hpp"

#include "tools/io/table.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

constexpr std::size_t kHelpColumn = 30;

/// A name, and beside it a text that is wrapped from `column` on.
std::string entry(const std::string& name, const std::string& text, std::size_t column) {
  const std::string lines = wrapped(text, std::string(column, ' '));
  if (name.size() + 4 > column) return "  " + name + "\n" + lines;
  return fmt::format("  {:{}}{}", name, column - 2, lines.substr(column));
}

std::string flag_entry(const Setting& flag) {
  const std::string name =
      flag.is_positional() ? flag.name : fmt::format("--{} {}", flag.name, flag.type_name());
  const bool shows_default = !flag.is_switch() && !flag.text().empty();
  return entry(name, flag.help + (shows_default ? fmt::format(" (default {})", flag.text()) : ""),
               kHelpColumn);
}

}  // namespace

std::string program_help(const std::vector<std::unique_ptr<Command>>& commands) {
  std::string text =
      "Trains and studies very deep transformers on a CPU.\n\nExample:\n  deepnet demo\n\n"
      "Usage: deepnet COMMAND [FLAGS]\n\nCommands:\n";
  for (const auto& command : commands) text += entry(command->about().name, command->about().summary, 14);
  return text +
         "\n`deepnet help COMMAND` lists a command's flags, and `deepnet --version` says what it runs on.\n";
}

std::string command_help(const Command::About& about, const Settings& flags) {
  const std::vector<std::string_view> main_flags = split_words(about.main_flags);
  std::string usage = fmt::format("deepnet {}", about.name);
  std::vector<std::pair<std::string, std::string>> groups{{"Main flags", ""},
                                                          {main_flags.empty() ? "Flags" : "Other flags", ""}};
  for (const std::string_view name : main_flags) groups[0].second += flag_entry(find_setting(flags, name));
  for (const Setting& flag : flags) {
    if (flag.is_positional()) usage += " " + flag.name + (flag.is_list() ? "..." : "");
    if (std::ranges::count(main_flags, flag.name) > 0) continue;
    auto own = std::ranges::find_if(groups, [&](const auto& other) { return other.first == flag.group; });
    if (flag.group.empty() || main_flags.empty()) own = groups.begin() + 1;
    if (own == groups.end()) own = groups.insert(own, {flag.group, ""});
    own->second += flag_entry(flag);
  }
  groups[1].second += entry("--help", "Show this help", kHelpColumn);
  std::string text = fmt::format("{}\nExample:\n  {}\n\nUsage: {} [FLAGS]\n",
                                 wrapped(about.summary + std::string(".")), about.example, usage);
  for (const auto& [heading, entries] : groups) {
    if (!entries.empty()) text += fmt::format("\n{}:\n{}", heading, entries);
  }
  return text;
}

}  // namespace deepnet::tools
