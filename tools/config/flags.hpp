#pragma once

#include <map>

#include "tools/config/scheme_table.hpp"
#include "tools/config/toml.hpp"

namespace deepnet::tools {

/// What a call was given: what was typed, by the name of its setting, and from Python some objects too.
class Flags {
 public:
  bool has(const std::string& name) const { return words_.contains(name) || models_.contains(name); }
  void set(const std::string& name, std::vector<std::string> words) { words_[name] = std::move(words); }
  void erase(const std::string& name) { words_.erase(name); }

  /// Assigns those of the settings that were typed. Calling it after reading a file lets flags override that.
  void apply(const Settings& settings) const {
    for (const Setting& setting : settings) {
      if (words_.contains(setting.name)) setting.assign(words_.at(setting.name));
    }
  }
  /// Throws a UsageError if one of these was typed.
  void refuse(std::initializer_list<const char*> names, const char* reason) const {
    for (const char* name : names) require<UsageError>(!has(name), "--{} would be ignored: {}", name, reason);
  }

  /// A switch's value, if it was typed.
  std::optional<bool> said(const std::string& name) const {
    return has(name) ? std::optional(words_.at(name).back() == "true") : std::nullopt;
  }

  /// A model in memory, as the file that it would be, given for a setting that takes a path. Null if none
  /// was.
  std::shared_ptr<const File> model(const std::string& name) const {
    return models_.contains(name) ? models_.at(name) : nullptr;
  }
  void set_model(const std::string& name, std::shared_ptr<const File> file) {
    models_[name] = std::move(file);
  }

  /// JSON that was given in place of a file, by the word that stands for it.
  std::optional<std::string> document(const std::string& word) const {
    return documents_.contains(word) ? std::optional(documents_.at(word)) : std::nullopt;
  }
  void set_document(const std::string& word, std::string json) { documents_[word] = std::move(json); }

  SchemeTable schemes;
  bool from_python = false;

 private:
  std::map<std::string, std::vector<std::string>> words_;
  std::map<std::string, std::shared_ptr<const File>> models_;
  std::map<std::string, std::string> documents_;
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

  bool has(const std::string& name) const { return flags_.has(name) || has_key(toml_, name); }

 private:
  std::string file_, toml_;
  const Flags& flags_;
};

inline Setting overwrite_switch(bool& overwrite) {
  return {"overwrite", &overwrite,
          "Let an output replace a file of another kind, though never a snapshot or an input; =false lets it "
          "replace nothing",
          Persistence::local};
}
inline Setting config_flag(std::string& file) {
  return {"config", &file, "A TOML file whose keys are these flags; flags override it"};
}

}  // namespace deepnet::tools
