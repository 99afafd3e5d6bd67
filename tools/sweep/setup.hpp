#pragma once

#include "tools/io/folder_lock.hpp"
#include "tools/store/outputs.hpp"
#include "tools/sweep/grid.hpp"

namespace deepnet::tools {

/// Sets what a sweep recorded in this folder. False if none did.
bool read_recorded_sweep(const Path& folder, Sweep& sweep);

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
  void warn_of_unused() const;
  std::vector<Path> cell_folders() const;

  Sweep sweep_;
  Cluster& cluster_;
  Outputs outputs_{Outputs::Overwrite::never};
  std::optional<NewFolder> new_folder_;
  std::optional<FolderLock> lock_;
  std::vector<Cell> cells_;
  std::unique_ptr<Dataset> data_;
};

}  // namespace deepnet::tools
