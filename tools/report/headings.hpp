#pragma once

// What the report's headings say of a run: its model, its data and its rate.

#include "tools/config/run_config.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

Json setup_of(const RunConfig& config);
/// Of the run in a folder, with its scheme's constants; null if it recorded no config.
Json recorded_setup(const Path& folder);

}  // namespace deepnet::tools
