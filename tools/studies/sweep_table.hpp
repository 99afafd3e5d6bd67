#pragma once

#include "tools/studies/cells.hpp"

namespace deepnet::tools {

/// An object with `cells`, a flat row for each finished cell; `settings`, the same with the seeds pooled; and
/// `best`, for each scheme and depth the setting with the lowest validation loss.
Json tabulate(const std::vector<Cell>& cells, const std::vector<Json>& summaries);

std::string sweep_csv(const Json& table);

}  // namespace deepnet::tools
