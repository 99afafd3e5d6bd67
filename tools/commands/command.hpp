#pragma once

// A command takes flags and gives an Outcome. The program and the Python package are its two callers.

#include <atomic>
#include <memory>

#include "tools/config/flags.hpp"
#include "tools/io/console.hpp"
#include "tools/io/json.hpp"
#include "tools/train/cluster.hpp"

namespace deepnet::tools {

struct Outcome {  // NOLINT(bugprone-exception-escape): making a null Json cannot throw
  enum class Kind {
    done,
    faulted,      ///< the run diverged, a law does not hold, or the audit found a fault
    interrupted,  ///< and saved
  };
  Json json{};  ///< null if the command has printed for itself, or is not the first rank
  std::string text{};
  Kind kind = Kind::done;

  static Kind faulted_unless(bool sound) { return sound ? Kind::done : Kind::faulted; }
};

/// What differs between a command's callers.
class Caller {
 public:
  virtual ~Caller() = default;
  virtual std::unique_ptr<Cluster> join_cluster() { return std::make_unique<Cluster>(); }
  /// From now on the command has work to save, so an interrupt only sets the flag that this returns.
  virtual const std::atomic<bool>& defer_interrupts() = 0;
  /// Undoes that.
  virtual void resume_interrupts() = 0;
  /// Throws if an interrupt has come and is not deferred. Long work calls it through its Progress.
  virtual void check_interrupt() const {}
};

/// Its settings point at its own members, so it serves for one call.
class Command {
 public:
  struct About {
    const char* name;
    const char* summary;
    const char* example;
    const char* on_extra_word = "";  ///< advice to add to "unexpected argument"
    bool shared_by_ranks = false;    ///< otherwise rank 0 runs it alone
  };

  virtual ~Command() = default;
  virtual About about() const = 0;
  virtual Settings settings() = 0;
  /// Those of them that a caller can give.
  Settings flags() { return typed_only(settings()); }
  /// Fills in the settings, and runs. Under --json, the outcome's text is its JSON.
  Outcome call(const Flags& flags, Caller& caller);

 protected:
  virtual Outcome run(const Flags& flags, Caller& caller) = 0;
  Setting json_switch() { return {"json", &json_, "Print one JSON object", Persistence::local}; }
  bool wants_json() const { return json_; }

 private:
  bool json_ = false;
};

/// Every command, in the order of the help.
std::vector<std::unique_ptr<Command>> all_commands();

/// The line that tells a user of an exception.
std::string message_of(const std::exception& error);

// Each command is in the file of its name.
std::unique_ptr<Command> demo_command();
std::unique_ptr<Command> train_command();
std::unique_ptr<Command> translate_command();
std::unique_ptr<Command> score_command();
std::unique_ptr<Command> probe_command();
std::unique_ptr<Command> verify_command();
std::unique_ptr<Command> audit_command();
std::unique_ptr<Command> sweep_command();
std::unique_ptr<Command> report_command();
std::unique_ptr<Command> figures_command();
std::unique_ptr<Command> schemes_command();
std::unique_ptr<Command> export_command();

}  // namespace deepnet::tools
