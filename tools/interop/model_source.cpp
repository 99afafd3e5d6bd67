#include "tools/interop/model_source.hpp"

#include "models/training/memory_plan.hpp"

namespace deepnet::tools {

Setting ModelSource::run_setting() {
  return {"RUN", &run_,
          "A trained run or its file; or a model from transformers, as its folder or its name on the hub"};
}

Settings ModelSource::settings() {
  return concat(
      {{run_setting(),
        {"weights", &weights_, "A safetensors file under torchscale's names; fresh weights by default"},
        {"vocab-size", &vocab_size_, "The vocabulary size of a fresh model; 64 by default"}},
       layers.settings(),
       model_settings(config)});
}

Settings ModelSource::stored_settings() {
  return concat({{run_setting(), snapshot_setting(snapshot_kind)}, layers.settings()});
}

void ModelSource::open(const Flags& flags) {
  run_in_memory_ = flags.model("RUN") != nullptr;
  const bool has_weights = !weights_.empty() || flags.model("weights") != nullptr;
  require<UsageError>(!is_run() || !has_weights, "give a RUN or --weights, not both");
  if (is_run() || has_weights) {
    open_stored(flags);
  } else {
    config.vocab_size = vocab_size_.value_or(config.vocab_size);
  }
  if (snapshot() == nullptr || run_.empty()) flags.refuse({"snapshot"}, "only a run on disk has snapshots");
  if (vocab_size_ != config.vocab_size)
    flags.refuse({"vocab-size"}, "the weights have another number of token ids");
  validate_for(config, std::array{flags.schemes.find(config.scheme)});
}

void ModelSource::open_stored(const Flags& flags) {
  const StoredWeights& opened =
      stored.emplace(located(is_run() ? run_ : weights_), flags.model(is_run() ? "RUN" : "weights"),
                     snapshot_kind, or_diverged);
  config = opened.config;
  if (opened.file() == nullptr) {
    for (const Setting& setting : model_settings(config))
      flags.refuse({setting.name.c_str()}, "the folder's config.json gives the model");
    return;
  }
  require(!is_run() || opened.describes_model(),
          "{} was not written by deepnet, or is damaged: it does not describe its model; probe takes it as "
          "--weights, with the model's flags",
          opened.file()->name());
  flags.apply(model_settings(config));
  // The scheme's constants follow the loops, and the weights were trained with those of their own.
  if (flags.has("loops") && opened.describes_model())
    loops_ = std::exchange(config.loops, opened.config.loops);
}

Transformer ModelSource::model(const Flags& flags) const {
  const Transformer whole(config, flags.schemes.find(config.scheme));
  const Transformer model = layers.changes() ? with_layers(whole, kept_layers()) : whole;
  return loops_ ? model.with_loops(*loops_) : model;
}

Weights<float> ModelSource::load(const Transformer& model, const EngineConfig& engine) const {
  require_room_for_weights(model);
  if (layers.changes())
    plan_memory(Transformer(config, model.scheme()), {.parameter_copies = 2, .loops = 1}, 1);
  std::optional<Weights<float>> loaded;
  with_threads(static_cast<int>(engine.threads), [&] { loaded = weights<float>(model, engine.seed); });
  return std::move(loaded.value());
}

TextModel ModelSource::text_model(const Transformer& model) const {
  return {model, stored && stored->vocabulary ? &*stored->vocabulary : nullptr,
          snapshot() != nullptr ? &snapshot()->config : nullptr};
}

std::string ModelSource::name() const {
  if (!stored) return "fresh weights";
  if (snapshot() != nullptr) return fmt::format("weights trained at rate {:g}", snapshot()->config.lr);
  if (origin() != nullptr) return fmt::format("{} weights", origin()->title);
  return run_.empty() && weights_.empty() ? "weights in memory"
                                          : "the weights " + Path(stored->file()->name()).filename().string();
}

}  // namespace deepnet::tools
