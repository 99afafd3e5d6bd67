#pragma once

#include "tools/train/resources.hpp"
#include "tools/train/run_folder.hpp"
#include "tools/train/snapshot.hpp"

namespace deepnet::tools {

/// A run made ready: its config resolved, its data read, its memory planned and its folder locked. Whatever
/// can be refused is refused here, before anything stored is changed.
struct Setup {
  /// Each of `ranks` processes will take a share of every batch.
  explicit Setup(RunConfig wanted, Index ranks = 1);

  /// From the snapshot, from the file that --weights names, or at random.
  Weights<float> starting_weights() const;

  RunConfig config;
  std::optional<RunFolder> folder;
  std::optional<Snapshot> resumed;
  TrainingState state;
  std::unique_ptr<Dataset> data;
  std::optional<Transformer> model;
  MemoryPlan memory;

 private:
  void open_folder();
  void open_snapshot();
};

}  // namespace deepnet::tools
