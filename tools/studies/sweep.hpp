#pragma once

#include "tools/io/outputs.hpp"
#include "tools/studies/sweep_table.hpp"
#include "tools/studies/verify.hpp"

namespace deepnet::tools {

/// A grid of runs on the same data.
struct Sweep {
  RunConfig base;
  // The lists stay as they were written, since sweep.toml records them so. cells() parses them.
  std::string schemes = "postnorm,prenorm,deepnorm";
  std::string depths = "6,18,50";
  std::string lrs = "2.5e-4,5e-4,1e-3";
  std::string warmups = "50";
  Index seeds = 1;
  Architecture architecture = Architecture::encoder_decoder;
  bool keep_snapshots = false;

  Settings settings();
  std::vector<Cell> cells() const;
  /// The cell of these settings, in the sweep's folder.
  Cell cell(const GridPoint& point, Index seed) const;

  /// The settings that a sweep recorded in this folder, if one did.
  static std::optional<Path> recorded_config(const Path& folder);
};

/// A sweep made ready: its data read once, and every cell checked. Nothing on disk changes before run().
class SweepSetup {
 public:
  /// In a `cluster` the ranks share out the cells, and rank 0 writes the tables.
  SweepSetup(Sweep sweep, Cluster& cluster);
  const Dataset& data() const { return *data_; }
  const RunConfig& first_config() const { return cells_.front().config; }

  /// Writes sweep.toml, the cells' folders, sweep.csv and sweep.json, and returns the last.
  SweepTable run(const std::atomic<bool>& stop, const CellCallback& on_cell);

 private:
  void check_folder();
  void add_finished_cells();
  std::vector<Path> cell_folders() const;

  Sweep sweep_;
  Cluster& cluster_;
  Outputs outputs_{Outputs::Overwrite::never};
  std::optional<FolderLock> lock_;
  std::vector<Cell> cells_;
  std::unique_ptr<Dataset> data_;
};

}  // namespace deepnet::tools
