#pragma once

// Runs and sweeps record their settings as NAME.toml or, where the user has a file of that name, as
// NAME.recorded.toml.

#include <optional>

#include "tools/config/run_config.hpp"
#include "tools/store/outputs.hpp"

namespace deepnet::tools {

/// The record that is there, if one is.
std::optional<Path> find_record(const Path& usual, FileKind kind);
/// Throws a UsageError unless a new record has a place.
void check_place_for_record(const Path& usual, FileKind kind);
Path place_for_record(const Path& usual, FileKind kind, const std::string& toml, const Outputs& outputs);

/// Applies a config that a run recorded, in any format.
void read_record(RunConfig& config, const std::string& toml, const std::string& origin);
inline void read_record(RunConfig& config, const Path& file) {
  read_record(config, read_config(file), file.string());
}

}  // namespace deepnet::tools
