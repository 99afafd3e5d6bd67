#pragma once

#include <vector>

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// What the page draws: `runs`, `studies` and `sweeps`. Each input is a run folder, a sweep folder, or a JSON
/// file from verify or sweep. Long and deep runs are thinned to keep the page small.
Json gather_report(const std::vector<Path>& inputs);

/// Writes one HTML file that holds its data, its style and its scripts.
void write_report(const std::vector<Path>& inputs, const std::string& title, const Path& output);

}  // namespace deepnet::tools
