#pragma once

#include "tools/report/inputs.hpp"

namespace deepnet::tools {

/// Writes one HTML file that holds the `data` of gather_report(), its style and its scripts.
void write_page(Json data, const std::string& title, const Path& output);

}  // namespace deepnet::tools
