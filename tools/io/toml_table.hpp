#pragma once

#include <toml++/toml.h>

#include "tools/io/files.hpp"

namespace deepnet::tools {

/// Text that is not TOML is an Error that gives its line.
toml::table parse_toml(const std::string& text, const std::string& origin);

}  // namespace deepnet::tools
