#pragma once

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// Takes the run's folder out of a summary, and leaves only the files' own names in its advised command.
void remove_paths(Json& summary);

}  // namespace deepnet::tools
