#pragma once

#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The version of config files, and of the run folder around one.
inline constexpr Index kConfigVersion = 2;

/// Gives the settings that the keys under [variants.NAME] set. It is called in the order of the file.
using VariantReader = std::function<Settings(const std::string& name)>;

/// Sets what the text's keys name. An unknown key or a wrong kind of value is a UsageError with its line, and
/// so is a variant if there is no reader for it. Returns the text's format version.
Index apply_toml(const Settings& settings, const std::string& text, const std::string& origin,
                 const VariantReader& variant = {});
Index apply_toml_file(const Settings& settings, const Path& path, const VariantReader& variant = {});
/// A config file's text. It may be a pipe, so read it once.
std::string read_config(const Path& path);

/// The settings that a run records, as apply_toml reads them.
std::string to_toml(const Settings& settings);
/// A [variants.NAME] table, to follow those.
std::string variant_toml(const std::string& name, const Settings& settings);

}  // namespace deepnet::tools
