#pragma once

#include "tools/config/run_config.hpp"
#include "tools/data/dataset.hpp"
#include "tools/store/foreign_weights.hpp"
#include "tools/store/summary.hpp"

namespace deepnet::tools {

inline constexpr Index kSnapshotVersion = 2;

/// The things that every stored model has.
struct StoredModel {
  const RunConfig& config;
  const Vocabulary& vocabulary;
  const Transformer& model;
  const Weights<float>& weights;
};

/// What a run carries from one update to the next, besides its weights and moments.
struct TrainingState {
  Index step = 0;
  DataPosition position;
  std::optional<double> best_merit;  ///< of the validations so far; higher is better
  Index best_step = 0;
  Index stale_validations = 0;  ///< since the best
  std::string data_fingerprint;
  std::vector<float> initial_output;  ///< F(x, θ₀), from which the model update is measured
};

/// One checksummed file. Without `state`, it serves for translation but cannot be resumed.
void save_snapshot(const Path& path, const StoredModel& stored, const TrainingState* state = nullptr,
                   std::span<const Weights<float>> moments = {});

/// The weights and nothing else among the tensors, so that other frameworks load the file as it is.
void export_weights(const Path& path, const StoredModel& stored);

/// The mean of the weights in some snapshots.
Weights<float> average_weights(const std::vector<Path>& files, const Transformer& model);

/// A snapshot or an export, opened and checked.
class Snapshot {
 public:
  explicit Snapshot(TensorReader file);
  explicit Snapshot(const Path& path) : Snapshot(TensorReader(path)) {}
  /// Whether deepnet wrote the file.
  static bool describes(const TensorReader& file);

  TrainingState state() const;
  void read_moments(std::span<Weights<float>> moments) const;

  TensorReader file;
  RunConfig config;
  Vocabulary vocabulary;
};

/// The model that a file holds, as far as it says: all of it if deepnet wrote the file, else only its sizes.
ModelConfig model_in(const TensorReader& file);

/// The file that RUN means: itself, or in a run folder the snapshot `which`. If none is asked for, the one
/// that validated best; failing that last, and then best.
Path find_snapshot(const Path& run, std::optional<Kept> which = {});

}  // namespace deepnet::tools
