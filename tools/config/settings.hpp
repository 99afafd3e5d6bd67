#pragma once

// One description of each setting serves its flag, its key in a TOML file, its help and the recorded config.

#include <functional>
#include <optional>
#include <variant>
#include <vector>

#include "engine/suggestion.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

/// What a setting means to a stored run, from the strictest to the loosest.
enum class Persistence {
  fixed,       ///< recorded, and cannot change on resume
  adjustable,  ///< recorded, and may change on resume
  path,        ///< recorded as an absolute path; may move, as long as the content stays
  derived,     ///< recorded, and follows from the rest
  local,       ///< about this invocation only: not recorded
};

/// A value of a type of its own, such as an enum, with its way from text and back.
struct Parsed {
  std::function<void(const std::string& setting, const std::string& word)> parse;
  std::function<std::string()> text;
  const char* type_name = "TEXT";
  std::vector<std::string> choices{};  ///< if it takes only these words
};

struct Setting {
  using Target = std::variant<Index*, double*, bool*, std::string*, std::optional<Index>*,
                              std::optional<double>*, std::vector<std::string>*, Parsed>;

  std::string name;  ///< the flag without its dashes, and the key; in capitals for a positional argument
  Target value;
  std::string help;
  Persistence persistence = Persistence::fixed;
  std::string group{};
  bool stored_only = false;  ///< a key of config files, and no flag

  bool is_positional() const { return name.front() >= 'A' && name.front() <= 'Z'; }
  bool is_switch() const { return std::holds_alternative<bool*>(value); }
  bool is_list() const { return std::holds_alternative<std::vector<std::string>*>(value); }
  /// Whether it is one string in a TOML file.
  bool is_text() const {
    return std::holds_alternative<std::string*>(value) || std::holds_alternative<Parsed>(value);
  }
  /// What the help calls its value: N for a whole number, X for a real one, TEXT, FILE, or nothing for a
  /// switch.
  const char* type_name() const;
  /// Sets it from text, or throws a UsageError that names it. Only a list takes other than one word.
  void assign(const std::vector<std::string>& words) const;
  /// The value as one would type it; empty if unset.
  std::string text() const;
};

using Settings = std::vector<Setting>;

/// Text that is never a path, so a ~ in it is no mistake.
Parsed free_text(std::string& text);

/// --layers N, which stands for other settings and so is never recorded. It goes before them, for them to
/// override.
Setting layers_setting(std::function<void(Index)> set_depth, std::string help);

/// The same settings, under a heading.
Settings group(const std::string& heading, Settings settings);
Settings concat(std::initializer_list<Settings> lists);

/// Those that have flags.
Settings typed_only(Settings settings);

/// The settings other than those named.
Settings without(Settings settings, std::initializer_list<std::string_view> names);

/// The setting called `name`, or a UsageError that suggests the nearest.
const Setting& find_setting(const Settings& settings, std::string_view name);

/// Throws a UsageError unless `value` is one of `choices`.
void require_one_of(const char* name, const std::string& value, const std::vector<std::string>& choices);
/// Throws a UsageError unless low ≤ value ≤ high.
void require_within(const char* name, double value, double low, double high);
using deepnet::require_within;

/// The items of "a,b,c".
std::vector<std::string> split_list(const char* name, const std::string& list);
std::vector<Index> integer_list(const char* name, const std::string& list);
std::vector<double> real_list(const char* name, const std::string& list);

}  // namespace deepnet::tools
