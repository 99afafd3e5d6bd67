#pragma once

#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The version of config files, and of the run folder around one.
inline constexpr Index kConfigVersion = 3;

/// Stands for each path in the config of a file that is made to be shared.
inline constexpr const char* kPathNotStored = "(not stored)";

/// Gives the settings that the keys under [variants.NAME] set. It is called in the order of the file.
using VariantReader = std::function<Settings(const std::string& name)>;

/// Sets what the text's keys name. An unknown key or a wrong kind of value is a UsageError with its line, and
/// so is a variant if there is no reader for it. Returns the text's format version.
Index apply_toml(const Settings& settings, const std::string& text, const std::string& origin,
                 const VariantReader& variant = {});
Index apply_toml_file(const Settings& settings, const Path& path, const VariantReader& variant = {});
/// A config file's text. It may be a pipe, so read it once.
std::string read_config(const Path& path);

/// For a text that apply_toml has taken.
bool has_key(const std::string& text, const std::string& key);

/// The settings that a run or a sweep records, as apply_toml reads them. `kind` is "run" or "sweep".
std::string to_toml(const Settings& settings, const char* kind);
/// A [variants.NAME] table, to follow those.
std::string variant_toml(const std::string& name, const Settings& settings);

}  // namespace deepnet::tools
