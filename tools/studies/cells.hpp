#pragma once

// Several runs on the same data, side by side.

#include <atomic>
#include <functional>

#include "tools/config/run_config.hpp"
#include "tools/data/dataset.hpp"
#include "tools/io/json.hpp"
#include "tools/train/cluster.hpp"

namespace deepnet::tools {

/// One run of several.
struct Cell {
  std::string name;
  RunConfig config;
};

/// Told of each cell that ends, and of the share of all work done; one call at a time.
using CellCallback = std::function<void(const Cell&, const Json& summary, double done)>;

/// The summary in a cell's folder if it has run to its end; else null.
Json finished_summary(const Path& folder);
/// The config that a finished cell recorded.
RunConfig finished_config(const Path& folder);

/// Refuses whatever training the cells would refuse, and a finished cell of other settings or data than its
/// config's. Changes nothing on disk.
void check_cells(const std::vector<Cell>& cells, const Dataset& data, const Cluster* cluster);

/// Trains the cells, a thread each, and returns their summaries. With `resume` in its config, a finished cell
/// is not trained again. One that `stop` cut short or kept from starting has a null summary. The ranks of a
/// `cluster` share out the cells, and each gets all the summaries.
std::vector<Json> run_cells(const std::vector<Cell>& cells, const Dataset& data,
                            const std::atomic<bool>& stop, const CellCallback& on_cell, Cluster* cluster);

}  // namespace deepnet::tools
