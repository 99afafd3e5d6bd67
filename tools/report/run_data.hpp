#pragma once

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// A run's `curves` and `layers`, thinned so that a page of so many `runs` stays small.
Json gather_logs(const Path& folder, Index runs);

}  // namespace deepnet::tools
