#pragma once

#include "models/training/memory_plan.hpp"
#include "tools/interop/stored_weights.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/train/cluster.hpp"

namespace deepnet::tools {

/// A run made ready: its config resolved, its data read, its memory planned and its folder checked. Whatever
/// can be refused is refused here, and nothing on disk changes but that a run with no save-dir gets an empty
/// folder.
struct Setup {
  /// `loaded`, if given, is what load_data() gave for a config with the same data.
  explicit Setup(RunConfig wanted, const Host& host = {}, const Dataset* loaded = nullptr);

  /// Makes and locks the folder.
  void claim_folder();
  /// From the snapshot, from the file that --weights names, or at random.
  Weights<float> starting_weights() const;
  StoredModel stored(const Weights<float>& weights) const {
    return {config, data->vocabulary, *model, weights};
  }

  /// Writes one of the run's snapshots, with the `state` if there is one.
  void save(const SnapshotList::Entry& entry, const Weights<float>& weights,
            const TrainingState* state = nullptr, std::span<const Weights<float>> moments = {}) const;
  /// Saves weights that have been validated as the best, unless those are as good. Returns whether it did.
  bool keep_if_best(const Weights<float>& weights, Index step, double merit) const;

  RunConfig config;
  std::optional<NewFolder> new_folder;
  std::optional<RunFolder> folder;
  std::optional<Snapshot> resumed;
  TrainingState state;  ///< where the run starts
  std::unique_ptr<Dataset> data;
  std::optional<Transformer> model;
  MemoryPlan memory;

 private:
  void check_folder() const;
  void open_snapshot();
  RunConfig config_of_unsaved_run() const;
  void plan_resources(const Host& host, double resident_bytes);

  std::optional<StoredWeights> start_;
};

/// The weights that a new run starts from, unless they are random.
std::optional<StoredWeights> start_of(const RunConfig& config);

/// Gives the config the model of the weights that it starts from.
void take_model_of(const StoredWeights& start, RunConfig& config);

/// The data of a new run. Weights mean nothing under another vocabulary, so one that comes with them is kept.
std::unique_ptr<Dataset> load_data(const RunConfig& config, const std::optional<StoredWeights>& start);

/// Refuses to go on with `run` on data other than that of its `fingerprint`.
void require_same_data(const std::string& fingerprint, const Dataset& data, const std::string& run);
/// Refuses to go on with `run` if --weights has come to name another file.
void require_same_start(const RunConfig& before, const RunConfig& now, const std::string& run);

}  // namespace deepnet::tools
