#pragma once

#include <functional>

#include "tools/config/data_config.hpp"

namespace deepnet::tools {

using PairVisitor = std::function<void(std::string_view source, std::string_view target)>;

/// Visits each row of a TSV, CSV or JSON Lines file, under the config's columns, separator and unquote.
void read_pair_table(const Path& path, const TextConfig& config, const PairVisitor& visit);

}  // namespace deepnet::tools
