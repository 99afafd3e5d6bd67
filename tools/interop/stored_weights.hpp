#pragma once

#include "tools/interop/pretrained.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

/// The path that a user's word for a model means: itself, or if it is a name on the hub, the folder that was
/// fetched.
std::string located(const std::string& word);

/// Weights wherever they lie, opened and checked but not yet read: in a run, a file, or a folder from
/// transformers.
class StoredWeights {
 public:
  /// `in_memory` stands in for the `path`, unless it is null. `kind` chooses among a run's snapshots. With
  /// `or_diverged`, a run that never had a healthy one gives the weights that it set aside.
  StoredWeights(const Path& path, const std::shared_ptr<const File>& in_memory,
                std::optional<SnapshotKind> kind = {}, bool or_diverged = false);
  /// Those that a run is to start from.
  explicit StoredWeights(const RunConfig& run) : StoredWeights(run.weights, run.weights_in_memory) {}

  /// Refuses a model that they do not fit.
  void check(const Transformer& model) const;
  template <Real T>
  Weights<T> read(const Transformer& model) const {
    if (!pretrained_) return weights_in<T>(*file(), model);
    check(model);
    return pretrained_->weights<T>(model);
  }

  /// Null for a folder from transformers.
  const TensorReader* file() const;
  const ForeignOrigin* origin() const { return vocabulary ? vocabulary->origin() : nullptr; }
  /// Whether `config` has more than the sizes.
  bool describes_model() const;
  /// The file or the folder, for a message.
  std::string name() const { return file() != nullptr ? file()->name() : path_.string(); }
  /// What no output may replace: where they lie, and for inputs() also the files of their run. Some are
  /// empty.
  std::vector<Path> own_files() const;
  std::vector<Path> inputs() const;

  ModelConfig config;
  std::optional<Snapshot> snapshot;      ///< of a run
  std::optional<Vocabulary> vocabulary;  ///< of a run, or of a model from transformers

 private:
  void open(TensorReader opened);

  Path path_;
  std::optional<Pretrained> pretrained_;
  std::optional<TensorReader> plain_file_;  // of no run
};

}  // namespace deepnet::tools
