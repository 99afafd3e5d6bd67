#pragma once

// Opens the files of weights.

#include "tools/store/model_file.hpp"
#include "tools/store/snapshot_list.hpp"

namespace deepnet::tools {

/// The mean of the weights in some snapshots.
Weights<float> average_weights(const std::vector<Path>& files, const Transformer& model);

/// A run's snapshot or export, opened and checked.
class Snapshot {
 public:
  explicit Snapshot(TensorReader file);
  explicit Snapshot(const Path& path) : Snapshot(TensorReader(path)) {}
  /// Whether the file is a run's. A model that was never trained here has no config or vocabulary.
  static bool describes(const TensorReader& file);

  TrainingState state() const;
  void read_moments(std::span<Weights<float>> moments) const;
  /// Nothing if it holds none, as an export or a toy task's snapshot.
  std::optional<OwnPairs> own_pairs() const;
  /// Of the run's data, if the file or a summary beside it says.
  std::optional<std::string> data_fingerprint() const;

  TensorReader file;
  RunConfig config;
  Vocabulary vocabulary;
};

/// The model that a file holds, as far as it says: all of it if deepnet wrote the file, else only its sizes.
ModelConfig model_in(const TensorReader& file);

/// Nothing unless the model came from transformers.
std::optional<Vocabulary> foreign_vocabulary_in(const TensorReader& file);

/// The file that RUN means: itself, or in a run folder the snapshot `which`. If none is asked for, the one
/// that validated best.
Path find_snapshot(const Path& run, std::optional<SnapshotKind> which = {});

}  // namespace deepnet::tools
