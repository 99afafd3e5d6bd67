#pragma once

// A command takes flags and gives an Outcome. The program and the Python package are its two callers.

#include <atomic>
#include <memory>

#include "tools/config/flags.hpp"
#include "tools/io/caller.hpp"
#include "tools/io/console.hpp"
#include "tools/io/json.hpp"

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

/// Its settings point at its own members, so it serves for one call.
class Command {
 public:
  struct About {
    const char* name;
    const char* summary;
    const char* example;
    const char* main_flags = "";     ///< those that the help shows first, with spaces between them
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

/// The line that tells a user of an exception.
std::string message_of(const std::exception& error);

}  // namespace deepnet::tools
