#pragma once

#include <atomic>
#include <functional>

#include "tools/cluster/cluster.hpp"
#include "tools/config/run_config.hpp"
#include "tools/io/json.hpp"

namespace deepnet::tools {

/// One run of several.
struct Cell {
  std::string name;
  RunConfig config;
};

/// Told of each cell that ends, and of the share of all work done; one call at a time.
using CellCallback = std::function<void(const Cell&, const Json& summary, double done)>;

/// Trains cells side by side, a thread each, and returns their summaries. A cell that had already finished in
/// its save-dir is not trained again. One that `stop` cut short or kept from starting has a null summary.
std::vector<Json> run_cells(const std::vector<Cell>& cells, const std::atomic<bool>& stop,
                            const CellCallback& on_cell);

/// A grid of runs on the same data.
struct Sweep {
  RunConfig base;
  std::string schemes = "postnorm,prenorm,deepnorm";
  std::string depths = "6,18,50";
  std::string lrs = "2.5e-4,5e-4,1e-3";
  std::string warmups = "50";
  Index seeds = 1;
  std::string architecture = "encoder-decoder";
  bool keep_snapshots = false;

  Settings settings();
  /// Checks every cell before any has run.
  std::vector<Cell> cells() const;
  /// Writes sweep.toml, the cells' folders, sweep.csv and sweep.json in base.save_dir, and returns the last.
  /// In a `cluster` the ranks share out the cells, and rank 0 writes the tables.
  Json run(const std::atomic<bool>& stop, const CellCallback& on_cell, Cluster* cluster);
};

}  // namespace deepnet::tools
