#pragma once

#include <map>
#include <memory>

#include "tools/config/toml.hpp"
#include "tools/io/console.hpp"
#include "tools/train/cluster.hpp"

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
  /// Throws a UsageError if one of these was typed.
  void refuse(std::initializer_list<const char*> names, const char* reason) const {
    for (const char* name : names) require<UsageError>(!has(name), "--{} would be ignored: {}", name, reason);
  }

  bool no_mpi = false;
  std::unique_ptr<Cluster> join_cluster() const {
    return no_mpi ? std::make_unique<Cluster>() : Cluster::join();
  }

 private:
  std::map<std::string, std::vector<std::string>> words_;
};

/// A --config file under the flags. Apply them again after a stored run's settings, to override those.
class ConfigAndFlags {
 public:
  /// `file` may be empty. It may be a pipe, so it is read once.
  ConfigAndFlags(const std::string& file, const Flags& flags)
      : file_(file), toml_(file.empty() ? "" : read_config(file)), flags_(flags) {}
  void apply(const Settings& settings, const VariantReader& variant = {}) const {
    apply_toml(settings, toml_, file_, variant);
    flags_.apply(settings);
  }

 private:
  std::string file_, toml_;
  const Flags& flags_;
};

/// A subcommand. Its settings point at its own members, and are filled in before run().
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
  virtual int run(const Flags& flags) = 0;
};

/// Every subcommand, in the order of the help.
std::vector<std::unique_ptr<Command>> all_commands();

inline Setting overwrite_switch(bool& overwrite) {
  return {"overwrite", &overwrite,
          "Let an output replace a file of another kind, though never a snapshot or an input",
          Persistence::local};
}
inline Setting config_flag(std::string& file) {
  return {"config", &file, "A TOML file whose keys are these flags; flags override it"};
}
inline Setting json_switch(bool& json) {
  return {"json", &json, "Print one JSON object", Persistence::local};
}

}  // namespace deepnet::tools
