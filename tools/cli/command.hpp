#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "tools/config/settings.hpp"

namespace deepnet::tools {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2, kDivergedOrLawBroken = 3 };

/// What was typed, by the name of its setting.
class Flags {
 public:
  bool has(const std::string& name) const { return words_.contains(name); }
  void set(const std::string& name, std::vector<std::string> words) { words_[name] = std::move(words); }
  /// Assigns those of the settings that were typed. Calling it after reading a file lets flags override that.
  void apply(const Settings& settings) const {
    for (const Setting& setting : settings) {
      if (has(setting.name)) setting.assign(words_.at(setting.name));
    }
  }

 private:
  std::map<std::string, std::vector<std::string>> words_;
};

/// A subcommand. Its settings point at its own members, and are filled in before run().
class Command {
 public:
  struct About {
    const char* name;
    const char* summary;
    const char* example;
  };

  virtual ~Command() = default;
  virtual About about() const = 0;
  virtual Settings settings() = 0;
  virtual int run(const Flags& flags) = 0;
};

/// Every subcommand, in the order of the help.
std::vector<std::unique_ptr<Command>> all_commands();

/// From now on Ctrl-C and SIGTERM set the flag instead of ending the process. A second Ctrl-C does end it.
const std::atomic<bool>& catch_interrupts();
/// 128 plus the signal that was caught, as shells report it.
int interrupted_status();

inline Setting json_switch(bool& json) { return {"json", &json, "Print one JSON object", Role::local}; }

}  // namespace deepnet::tools
