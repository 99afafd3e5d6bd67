#pragma once

#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The version of config files, and of the run folder around one.
inline constexpr Index kConfigVersion = 2;

/// Sets what the text's keys name. An unknown key or a wrong kind of value is a UsageError with its line.
/// Returns the text's format version.
Index apply_toml(const Settings& settings, const std::string& text, const std::string& origin);
Index apply_toml_file(const Settings& settings, const Path& path);
/// A config file's text. It may be a pipe, so read it once.
std::string read_config(const Path& path);

/// The settings that a run records, as apply_toml reads them.
std::string to_toml(const Settings& settings);

}  // namespace deepnet::tools
