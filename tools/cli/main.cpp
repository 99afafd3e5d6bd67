#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "engine/threads.hpp"
#include "ops/kernels/multiply.hpp"
#include "tools/cli/command.hpp"
#include "tools/cluster/cluster.hpp"

namespace deepnet::tools {
namespace {

std::string version_text() {
  const std::string advice = kernels::blas_advice();
  return fmt::format("deepnet {}\nBLAS: {}\nSIMD: {}\nthreads: {}\nMPI: {}{}", DEEPNET_VERSION,
                     kernels::blas_description(), kernels::targets().front().name, available_cores(),
                     Cluster::available() ? "yes" : "no", advice.empty() ? "" : "\nnote: " + advice);
}

bool is_positional(const Setting& setting) {
  return std::isupper(static_cast<unsigned char>(setting.name.front())) != 0;
}

/// CLI11 only collects the words. Setting::assign parses them, in the same way for flags and config files.
void declare(CLI::App& app, const Setting& setting, Flags& flags) {
  const auto collect = [&flags, name = setting.name](const CLI::results_t& words) {
    flags.set(name, words);
    return true;
  };
  CLI::Option* option = nullptr;
  if (setting.is_switch()) {
    option = app.add_flag_function(
        "--" + setting.name, [collect](std::int64_t count) { collect({count > 0 ? "true" : "false"}); },
        setting.help);
  } else {
    constexpr std::array kTypes{"N", "X", "", "TEXT", "N", "X", "FILE"};
    option = app.add_option((is_positional(setting) ? "" : "--") + setting.name, collect, setting.help);
    option->type_name(is_positional(setting) ? "" : kTypes[setting.value.index()])
        ->default_str(setting.text());
    setting.is_list() ? option->expected(1, -1)->allow_extra_args()->take_all() : option->take_last();
  }
  if (!setting.group.empty()) option->group(setting.group);
}

void refuse_extras(const CLI::App& app, const char* what, const std::vector<std::string>& known,
                   const char* prefix) {
  const std::vector<std::string> extras = app.remaining();
  if (extras.empty()) return;
  const std::string word = extras.front().substr(0, extras.front().find('='));
  const std::size_t start = std::min(word.find_first_not_of('-'), word.size());
  fail<UsageError>("unknown {} '{}'{}", what, word, suggestion(word.substr(start), known, prefix));
}

int run(int argc, char** argv) {
  CLI::App app("Trains and studies very deep transformers on a CPU.", "deepnet");
  app.set_version_flag("--version", version_text);
  app.footer("Example:\n  deepnet demo");
  app.allow_extras()->require_subcommand(0, 1);
  Flags flags;
  const std::vector<std::unique_ptr<Command>> commands = all_commands();
  std::vector<std::string> names;
  for (const auto& command : commands) {
    const Command::About about = command->about();
    CLI::App* sub = app.add_subcommand(names.emplace_back(about.name), about.summary);
    sub->footer(std::string("Example:\n  ") + about.example)->get_formatter()->column_width(36);
    for (const Setting& setting : command->settings()) declare(*sub, setting, flags);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // --help or --version
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  refuse_extras(app, "command", names, "");

  for (const auto& command : commands) {
    const CLI::App& sub = *app.get_subcommand(command->about().name);
    if (!sub.parsed()) continue;
    const Settings settings = command->settings();
    names.clear();
    for (const Setting& setting : settings) names.push_back(setting.name);
    refuse_extras(sub, "argument", names, "--");
    flags.apply(settings);
    const int status = command->run(flags);
    require(std::fflush(stdout) == 0 && std::ferror(stdout) == 0, "cannot write to standard output");
    return status;
  }
  fmt::print(stderr, "{}", app.help());
  return kBadUsage;
}

int report(const char* message, int status) {
  std::string line = message;
  std::replace_if(
      line.begin(), line.end(), [](unsigned char letter) { return letter < ' '; }, ' ');
  std::fputs(("deepnet: " + line + "\n").c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace deepnet::tools

int main(int argc, char** argv) {
  namespace tools = deepnet::tools;
  std::signal(SIGXFSZ, SIG_IGN);  // a file past its size limit is then an error like a full disk
  try {
    return tools::run(argc, argv);
  } catch (const deepnet::UsageError& error) {
    return tools::report(error.what(), tools::kBadUsage);
  } catch (const std::bad_alloc&) {
    return tools::report("out of memory", tools::kFailed);
  } catch (const std::exception& error) {
    return tools::report(error.what(), tools::kFailed);
  }
}
