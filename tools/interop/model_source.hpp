#pragma once

#include "tools/config/flags.hpp"
#include "tools/interop/pretrained.hpp"
#include "tools/store/snapshot.hpp"

namespace deepnet::tools {

/// The model that some flags name: a run's, that of a folder from transformers, a file's, one in memory, or a
/// fresh one.
class ModelSource {
 public:
  /// RUN, --weights, --vocab-size and the model's flags.
  Settings settings();
  /// After the flags were applied: opens and checks what they name. `kept` chooses among a run's snapshots.
  void open(const Flags& flags, std::optional<SnapshotKind> kept = {});

  /// With the loops that the flags ask for.
  Transformer model(const Flags& flags) const;
  /// Fresh weights are drawn from `seed`, as `train` draws them.
  template <Real T>
  Weights<T> weights(const Transformer& model, Index seed) const {
    if (pretrained) return pretrained->weights<T>(model);
    if (const TensorReader* stored = file()) return weights_in<T>(*stored, model);
    return model.initial_weights<T>(Key(seed).fold("weights"));
  }
  bool overrides_loops() const { return loops_.has_value(); }
  bool is_run() const { return !run_.empty() || run_in_memory_; }
  bool is_fresh() const { return !pretrained && file() == nullptr; }
  /// Such as "GPT-2 weights", for a figure's heading.
  std::string name() const;
  /// What no output may replace. Some are empty.
  std::vector<Path> inputs() const;

  ModelConfig config;
  std::optional<Snapshot> snapshot;
  std::optional<Pretrained> pretrained;
  std::optional<ForeignOrigin> origin;  ///< of a model from transformers, also one that has been saved since

 private:
  const TensorReader* file() const;
  void open_folder(const Flags& flags);
  TensorReader named_file(const Flags& flags, std::optional<SnapshotKind> kind) const;
  void open_file(const Flags& flags, std::optional<SnapshotKind> kind);

  std::string run_, weights_;
  std::optional<Index> vocab_size_;
  std::optional<Index> loops_;  // in place of a stored model's
  bool run_in_memory_ = false;
  std::optional<TensorReader> plain_file_;  // of no run
};

}  // namespace deepnet::tools
