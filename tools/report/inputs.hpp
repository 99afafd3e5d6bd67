#pragma once

#include <functional>
#include <vector>

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// What `demo` and `figures` call their depth laws.
inline constexpr const char* kLawsFile = "verify.json";

/// The set-up of the run in a folder, for the headings. The report itself knows no config.
using SetupReader = std::function<Json(const Path& folder)>;

/// What the page draws: `runs`, `sweeps`, `studies`, `probes` and `audits`. docs/reference/report.md lists
/// what an input may be.
Json gather_report(const std::vector<Path>& inputs, const SetupReader& read_setup);

}  // namespace deepnet::tools
