#include "tools/report/headings.hpp"

#include "tools/config/model_description.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/store/watch_record.hpp"

namespace deepnet::tools {

Json setup_of(const RunConfig& config) {
  const Names<OptimizerConfig::Kind> optimizer_titles{"Adam", "SGD", "Muon"};
  const ModelConfig& model = config.model;
  return {{"scheme", model.scheme},
          {"overrides", overrides_text(model)},
          {"encoder_layers", model.encoder_layers},
          {"decoder_layers", model.decoder_layers},
          {"loops", model.loops},
          {"dim", model.dim},
          {"data", config.data.name()},
          {"optimizer", optimizer_titles[config.optimizer]},
          {"lr", config.lr},
          {"warmup", config.warmup_updates},
          {"updates", config.max_update}};
}

Json recorded_setup(const Path& folder) {
  if (!RunFolder::recorded_config(folder)) {
    const std::optional<WatchRecord> watched = read_watch_record(folder);
    if (!watched) return nullptr;
    return {{"watched", watched->model},
            {"scheme", watched->scheme.empty() ? Json() : Json(watched->scheme)}};
  }
  const RunConfig config = RunFolder::read_config(folder);
  Json setup = setup_of(config);
  // A Python function of this name need not be the one that ran.
  const auto scheme = std::ranges::find(schemes(), config.model.scheme, &Scheme::name);
  for (const Stack stack : {Stack::encoder, Stack::decoder}) {
    const Depth depth{config.model, stack};
    if (scheme != schemes().end() && depth.layers() > 0) add_constants(setup, stack, scheme->plan(depth));
  }
  return setup;
}

}  // namespace deepnet::tools
