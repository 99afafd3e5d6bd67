#pragma once

#include <map>

#include "tools/config/toml.hpp"

namespace deepnet::tools {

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

inline Setting overwrite_switch(bool& overwrite) {
  return {"overwrite", &overwrite,
          "Let an output replace a file of another kind, though never a snapshot or an input",
          Persistence::local};
}
inline Setting config_flag(std::string& file) {
  return {"config", &file, "A TOML file whose keys are these flags; flags override it"};
}

}  // namespace deepnet::tools
