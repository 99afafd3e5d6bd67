#pragma once

// Writes the files of weights: a run's snapshots, and exports.

#include "tools/config/run_config.hpp"
#include "tools/data/dataset.hpp"
#include "tools/store/foreign_weights.hpp"

namespace deepnet::tools {

inline constexpr Index kSnapshotVersion = 3;

/// A model that has come from a run, and so has a vocabulary.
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
  std::optional<double>
      best_merit;  ///< of the validations at the interval, for the patience; higher is better
  Index best_step = 0;
  Index stale_validations = 0;  ///< since that best
  std::string data_fingerprint;
  std::vector<float> initial_output;  ///< F(x, θ₀), from which the model update is measured
};

/// Some of a text run's validation pairs. Its snapshots hold them, so that probe needs no corpus.
struct OwnPairs {
  std::string name;  ///< of their data
  Batch pairs;

  static std::optional<OwnPairs> of(const RunConfig& config, const Dataset& data);
};

/// A file that is ready to be written. What it was made from must outlast it, unchanged.
class ModelFile {
 public:
  /// An export has the weights and no other tensor, so that other frameworks load it as it is. It has no
  /// path, and no text of the corpus.
  static ModelFile to_export(const StoredModel& stored);
  static ModelFile to_export(const Transformer& model, const Weights<float>& weights,
                             const ForeignOrigin* origin);
  /// Has a checksum. Without add_state(), it serves for translation but cannot be resumed.
  static ModelFile snapshot(const StoredModel& stored);

  void add_pairs(const std::optional<OwnPairs>& own);
  /// The config with its paths, and the fingerprint of the data there.
  void add_corpus(const RunConfig& config, const std::optional<std::string>& fingerprint);
  void add_state(const RunConfig& config, const TrainingState& state,
                 std::span<const Weights<float>> moments);

  /// Returns the checksum, if there is one.
  std::uint32_t write_to(Callback<std::string_view> put) const {
    return tensors_.write_to(put, metadata_, checksum_);
  }
  void write(const Path& path) const { tensors_.write(path, metadata_, checksum_); }

 private:
  ModelFile(const Transformer& model, const Weights<float>& weights, const char* kind);
  void add_run(const StoredModel& stored);
  void add_origin(const ForeignOrigin* origin);

  TensorWriter tensors_;
  Metadata metadata_;
  TensorWriter::Checksum checksum_ = TensorWriter::Checksum::none;
};

inline constexpr std::array kMomentNames{"state.first_moment", "state.second_moment"};
/// The key of the metadata for one of ForeignOrigin::kFiles. What is no UTF-8 is in hexadecimal, under
/// "hex:".
inline std::string key_of_file(std::string_view name, bool in_hex) {
  return fmt::format("{}:{}", in_hex ? "hex" : "file", name);
}
inline constexpr const char* kInitialOutput = "state.initial_output";
/// Moments are stored in the order of the tensors' names, which does not depend on how memory is laid out.
std::vector<const TensorInfo*> by_name(const Layout& layout);

}  // namespace deepnet::tools
