#pragma once

#include "tools/config/settings.hpp"

namespace deepnet::tools {

/// The version of config files, and of the run folder around one.
inline constexpr Index kConfigVersion = 1;

/// Sets what the text's keys name. An unknown key or a wrong kind of value is a UsageError with its line.
void apply_toml(const Settings& settings, const std::string& text, const std::string& origin);
void apply_toml_file(const Settings& settings, const Path& path);

/// The settings that a run records, as apply_toml reads them.
std::string to_toml(const Settings& settings);

}  // namespace deepnet::tools
