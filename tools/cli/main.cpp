#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "engine/threads.hpp"
#include "ops/kernels/multiply.hpp"
#include "tools/cli/interrupts.hpp"
#include "tools/commands/command.hpp"
#include "tools/io/text.hpp"

namespace deepnet::tools {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2, kFaulted = 3 };

class Program final : public Caller {
 public:
  bool no_mpi = false;

  std::unique_ptr<Cluster> join_cluster() override {
    return no_mpi ? Caller::join_cluster() : Cluster::join();
  }
  const std::atomic<bool>& defer_interrupts() override {
    interrupts_.emplace();
    return Interrupts::flag();
  }
  void resume_interrupts() override { interrupts_.reset(); }

 private:
  std::optional<Interrupts> interrupts_;
};

std::string version_text() {
  const std::string advice = kernels::blas_advice();
  const std::string bfloat16 = kernels::bfloat16_instructions(Products::automatic);
  return fmt::format("deepnet {}\nBLAS: {}\nSIMD: {}\nbfloat16: {}\nthreads: {}\nMPI: {}{}", DEEPNET_VERSION,
                     kernels::blas_description(), kernels::targets().front().name,
                     bfloat16.empty() ? "by rounding, no faster than float32" : bfloat16, available_cores(),
                     Cluster::available() ? "yes" : "no", advice.empty() ? "" : "\nnote: " + advice);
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
    option = app.add_option((setting.is_positional() ? "" : "--") + setting.name, collect, setting.help);
    option->type_name(setting.is_positional() ? "" : setting.type_name())->default_str(setting.text());
    if (setting.is_list()) {
      option->expected(1, -1)->allow_extra_args()->take_all();
    } else {
      option->take_last();
    }
  }
  if (!setting.group.empty()) option->group(setting.group);
}

bool is_switch_value(const std::string& word) {
  const std::string lower = lower_case(word);
  constexpr std::array kWords{"true", "false", "on", "off", "yes", "no", "enable", "disable",
                              "t",    "f",     "y",  "n",   "+",   "-",  ""};
  return std::ranges::count(kWords, lower) > 0 || parse_integer(word).has_value();
}

/// Refuses, in our own words, a flag that lacks its value and a switch with a strange one. CLI11 would take
/// the next flag for the value.
void check_values(const Settings& settings, std::span<const std::string> words) {
  for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const std::string flag = words[i].substr(0, words[i].find('='));
    const auto setting =
        std::ranges::find_if(settings, [&](const Setting& s) { return "--" + s.name == flag; });
    if (setting == settings.end()) continue;
    const std::string value = words[i].substr(std::min(flag.size() + 1, words[i].size()));
    if (setting->is_switch()) {
      require<UsageError>(is_switch_value(value),
                          "{} is a switch: give it alone, or with =true or =false, not '{}'", flag, value);
    } else if (value.empty()) {
      require<UsageError>(i + 1 < words.size() && flag == words[i], "{} needs a value", flag);
      const std::string& next = words[i + 1];
      const bool looks_like_a_flag = next == "-h" || (next.starts_with("--") && next.size() > 2 &&
                                                      std::islower(static_cast<unsigned char>(next[2])) != 0);
      require<UsageError>(!looks_like_a_flag,
                          "{0} needs a value, but {1} follows it; if that is the value, write {0}={1}", flag,
                          next);
    }
  }
}

void refuse_extras(const CLI::App& app, const char* what, const std::vector<std::string>& known,
                   const char* prefix) {
  const std::vector<std::string> extras = app.remaining();
  if (extras.empty()) return;
  const std::string word = extras.front().substr(0, extras.front().find('='));
  const std::size_t start = std::min(word.find_first_not_of('-'), word.size());
  fail<UsageError>("unknown {} '{}'{}", what, word, suggestion(word.substr(start), known, prefix));
}

int run_command(Command& command, const CLI::App& parsed, const Flags& flags, Program& program) {
  const Command::About about = command.about();
  const Settings settings = command.flags();
  const std::vector<std::string> extras = parsed.remaining();
  if (!extras.empty() && !extras.front().starts_with('-'))
    fail<UsageError>("{} does not expect the argument '{}'{}", about.name, extras.front(),
                     about.on_extra_word);
  std::vector<std::string> names;
  for (const Setting& setting : settings) names.push_back(setting.name);
  refuse_extras(parsed, "argument", names, "--");
  if (!about.shared_by_ranks && !program.no_mpi && Cluster::launched_as_follower()) return kDone;
  const Outcome outcome = command.call(flags, program);
  program.resume_interrupts();
  if (!outcome.text.empty()) print(outcome.text);
  if (outcome.kind == Outcome::Kind::interrupted) return Interrupts::status();
  return outcome.kind == Outcome::Kind::faulted ? kFaulted : kDone;
}

int run(int argc, char** argv) {
  CLI::App app("Trains and studies very deep transformers on a CPU.", "deepnet");
  app.set_version_flag("--version", version_text);
  app.footer("Example:\n  deepnet demo");
  app.allow_extras()->require_subcommand(0, 1);
  Flags flags;
  Program program;
  const Setting no_mpi{"no-mpi", &program.no_mpi, "Work alone, even if mpirun or srun started this process"};
  const std::vector<std::string> words(argv + 1, argv + argc);
  const std::vector<std::unique_ptr<Command>> commands = all_commands();
  std::vector<std::string> names;
  for (const auto& command : commands) {
    const Command::About about = command->about();
    CLI::App* sub = app.add_subcommand(names.emplace_back(about.name), about.summary);
    sub->footer(std::string("Example:\n  ") + about.example)->get_formatter()->column_width(36);
    Settings settings = command->flags();
    settings.push_back(no_mpi);
    for (const Setting& setting : settings) declare(*sub, setting, flags);
    if (!words.empty() && words.front() == about.name) check_values(settings, words);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // --help or --version
    return app.exit(request);
  } catch (const CLI::ParseError&) {
    fail<UsageError>("cannot make sense of '{:.200}'; --help lists the flags and their values",
                     join(words, " "));
  }
  refuse_extras(app, "command", names, "");
  flags.apply({no_mpi});

  for (const auto& command : commands) {
    const CLI::App& sub = *app.get_subcommand(command->about().name);
    if (sub.parsed()) return run_command(*command, sub, flags, program);
  }
  note(app.help());
  return kBadUsage;
}

int report(const std::string& message, int status) {
  note("deepnet: " + replace_all(message, "\n", "\\n"));
  return status;
}

/// Makes every failed write an error that can be handled, and keeps our files off the standard descriptors.
void prepare_process() {
  restore_hangup();
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // takes the lowest free one
  }
}

int run_and_report(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const OutputFailed& error) {
    if (Interrupts::flag()) return Interrupts::status();  // the pipe or the terminal went with the signal
    return error.closed ? 128 + SIGPIPE : report(error.what(), kFailed);
  } catch (const UsageError& error) {
    return report(error.what(), kBadUsage);
  } catch (const std::exception& error) {
    return report(message_of(error), kFailed);
  }
}

}  // namespace
}  // namespace deepnet::tools

int main(int argc, char** argv) {
  deepnet::tools::prepare_process();
  return deepnet::tools::run_and_report(argc, argv);
}
