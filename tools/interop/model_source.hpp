#pragma once

#include "models/transformer/rearrange.hpp"
#include "tools/config/flags.hpp"
#include "tools/config/layer_list.hpp"
#include "tools/data/text_model.hpp"
#include "tools/interop/stored_weights.hpp"

namespace deepnet::tools {

/// The model that some flags name: a stored one, perhaps with other layers, or a fresh one.
class ModelSource {
 public:
  /// RUN, --weights, --vocab-size, the choice of layers and the model's flags.
  Settings settings();
  /// For a command that takes only a stored model: RUN, --snapshot and the choice of layers.
  Settings stored_settings();
  /// After the flags were applied: opens and checks what they name.
  void open(const Flags& flags);

  /// With the layers and the loops that the flags ask for.
  Transformer model(const Flags& flags) const;
  /// Fresh weights are drawn from `seed`, as `train` draws them.
  template <Real T>
  Weights<T> weights(const Transformer& model, Index seed = 0) const {
    const Transformer whole = layers.changes() ? Transformer(config, model.scheme()) : model;
    Weights<T> weights =
        stored ? stored->read<T>(whole) : whole.initial_weights<T>(Key(seed).fold("weights"));
    return layers.changes() ? weights_of_layers(whole, weights, model, kept_layers()) : std::move(weights);
  }
  /// The same in float32, on the engine's threads, once it is known that they fit.
  Weights<float> load(const Transformer& model, const EngineConfig& engine) const;
  TextModel text_model(const Transformer& model) const;

  bool overrides_loops() const { return loops_.has_value(); }
  bool is_run() const { return !run_.empty() || run_in_memory_; }
  const Snapshot* snapshot() const { return stored && stored->snapshot ? &*stored->snapshot : nullptr; }
  const ForeignOrigin* origin() const { return stored ? stored->origin() : nullptr; }
  /// Such as "GPT-2 weights", for a figure's heading.
  std::string name() const;
  /// What no output may replace. Some are empty.
  std::vector<Path> inputs() const { return stored ? stored->inputs() : std::vector<Path>(); }

  ModelConfig config;  ///< with all its layers
  LayerList layers;
  bool or_diverged = false;  ///< as in StoredWeights
  std::optional<SnapshotKind> snapshot_kind;
  std::optional<StoredWeights> stored;  ///< nothing for a fresh model

 private:
  Setting run_setting();
  std::vector<Index> kept_layers() const {
    return layers.layers(config.encoder_layers + config.decoder_layers);
  }
  void open_stored(const Flags& flags);

  std::string run_, weights_;
  std::optional<Index> vocab_size_;
  std::optional<Index> loops_;  // in place of a stored model's
  bool run_in_memory_ = false;
};

}  // namespace deepnet::tools
