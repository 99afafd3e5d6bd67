#pragma once

// Several runs on the same data, side by side.

#include <atomic>
#include <functional>

#include "tools/config/run_config.hpp"
#include "tools/data/dataset.hpp"
#include "tools/train/cluster.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {

/// One run of several.
struct Cell {
  std::string name;
  RunConfig config;
  std::string variant{};  ///< in a sweep, if it is of one
};

/// Calls `action`, and says which variant a UsageError is about, unless that is empty.
void in_variant(const std::string& variant, const std::function<void()>& action);

/// Told of each cell that ends, and of the share of all work done; one call at a time.
using CellCallback = std::function<void(const Cell&, const Summary&, double done)>;

/// For each cell.
using Summaries = std::vector<std::optional<Summary>>;

/// Refuses whatever training the cells would refuse, and a finished cell of other settings or data than its
/// config's. Changes nothing on disk.
void check_cells(const std::vector<Cell>& cells, const Dataset& data, const Cluster& cluster);

/// Trains the cells, a thread each, and returns their summaries. With `resume` in its config, a finished cell
/// is not trained again. One that `stop` cut short or kept from starting has no summary. The ranks of a
/// `cluster` share out the cells, and each gets all the summaries.
Summaries run_cells(const std::vector<Cell>& cells, const Dataset& data, const std::atomic<bool>& stop,
                    const CellCallback& on_cell, Cluster& cluster);

}  // namespace deepnet::tools
