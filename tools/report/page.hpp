#pragma once

#include "tools/report/inputs.hpp"

namespace deepnet::tools {

/// One HTML page that holds the `data` of gather_report(), its style and its scripts.
std::string page_of(Json data, const std::string& title);

}  // namespace deepnet::tools
