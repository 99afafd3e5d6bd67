#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "engine/threads.hpp"
#include "ops/kernels/multiply.hpp"
#include "tools/cli/help.hpp"
#include "tools/cli/interrupts.hpp"
#include "tools/commands.hpp"
#include "tools/io/text.hpp"
#include "tools/train/cluster.hpp"

namespace deepnet::tools {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2, kFaulted = 3 };

class Program final : public Caller {
 public:
  bool no_mpi = false;

  bool may_use_mpi() const override { return !no_mpi; }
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
  const std::string bfloat16 = kernels::fast_instructions({.precision = ProductPrecision::bf16});
  const std::string integers = kernels::fast_instructions({.precision = ProductPrecision::i16});
  return fmt::format(
      "deepnet {}\nBLAS: {}\nSIMD: {}\nbfloat16: {}\n16-bit integers: {}\nthreads: {}\nMPI: {}{}",
      DEEPNET_VERSION, kernels::blas_description(), kernels::targets().front().name,
      bfloat16.empty() ? "by rounding, no faster than float32" : bfloat16,
      integers.empty() ? "no faster than float32" : integers, available_cores(),
      Cluster::available() ? "yes" : "no", advice.empty() ? "" : "\nnote: " + advice);
}

/// CLI11 would take the next flag for a missing value.
std::string refuse_a_flag(const std::string& value) {
  const bool is_a_flag =
      value == "-h" || (value.starts_with("--") && std::islower(static_cast<unsigned char>(value[2])) != 0);
  return is_a_flag ? fmt::format("needs a value, but {} follows it", value) : "";
}

/// CLI11 only collects the words. Setting::assign parses them, in the same way for flags and config files.
void declare(CLI::App& app, const Setting& setting, Flags& flags) {
  const auto collect = [&flags, name = setting.name](const CLI::results_t& words) {
    flags.set(name, words);
    return true;
  };
  if (setting.is_switch()) {
    app.add_flag_function("--" + setting.name,
                          [collect](std::int64_t count) { collect({count > 0 ? "true" : "false"}); })
        ->check(CLI::TypeValidator<bool>("true or false"));
  } else {
    CLI::Option* option = app.add_option((setting.is_positional() ? "" : "--") + setting.name, collect);
    option->type_name("value");
    if (!setting.is_positional()) option->check(refuse_a_flag);
    if (setting.is_list()) {
      option->expected(1, -1)->allow_extra_args()->take_all();
    } else {
      option->take_last();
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
  for (const Setting& setting : settings) {
    if (!setting.is_positional()) names.push_back(setting.name);
  }
  refuse_extras(parsed, "argument", names, "--");
  if (!about.shared_by_ranks && !program.no_mpi && Cluster::launched_as_follower()) return kDone;
  const Outcome outcome = command.call(flags, program);
  program.resume_interrupts();
  if (!outcome.text.empty()) print(outcome.text);
  if (outcome.kind == Outcome::Kind::interrupted) return Interrupts::status();
  return outcome.kind == Outcome::Kind::faulted ? kFaulted : kDone;
}

int run(int argc, char** argv) {
  CLI::App app;
  app.set_version_flag("--version", version_text);
  app.allow_extras()->require_subcommand(0, 1);
  Flags flags;
  Program program;
  const Setting no_mpi{"no-mpi", &program.no_mpi, "Work alone, even if mpirun or srun started this process"};
  const std::vector<std::unique_ptr<Command>> commands = all_commands();
  std::vector<std::string> names;
  for (const auto& command : commands) {
    CLI::App* sub = app.add_subcommand(names.emplace_back(command->about().name));
    for (const Setting& setting : concat({command->flags(), {no_mpi}})) declare(*sub, setting, flags);
  }
  std::string topic;
  CLI::App* help = app.add_subcommand("help");
  help->add_option("COMMAND", topic);

  bool wants_help = false;
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    wants_help = true;
  } catch (const CLI::Success& request) {  // --version
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fail<UsageError>("{}", error.what());
  }
  if (!wants_help) refuse_extras(app, "command", names, "");
  wants_help = wants_help || help->parsed();
  flags.apply({no_mpi});
  for (const auto& command : commands) {
    const Command::About about = command->about();
    const CLI::App& sub = *app.get_subcommand(about.name);
    if (!sub.parsed() && topic != about.name) continue;
    if (!wants_help) return run_command(*command, sub, flags, program);
    print(command_help(about, concat({command->flags(), {no_mpi}})));
    return kDone;
  }
  require<UsageError>(topic.empty() || topic == "help", "unknown command '{}'{}", topic,
                      suggestion(topic, names));
  (wants_help ? print : note)(program_help(commands));
  return wants_help ? kDone : kBadUsage;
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
