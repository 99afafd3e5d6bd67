#include "tools/commands/progress.hpp"
#include "tools/commands/translation.hpp"
#include "tools/python/model.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/studies/model_source.hpp"

namespace deepnet::python {
namespace {

/// The flags of `load`.
struct LoadConfig {
  tools::ModelSource source;
  std::optional<tools::Kept> snapshot;
  tools::EngineConfig engine;

  tools::Settings settings() {
    return with_group(
        source.settings(), "",
        {tools::snapshot_setting(snapshot), {"seed", &engine.seed, "The random seed for fresh weights"}});
  }
};

class LoadedModel final : public Model {
 public:
  LoadedModel(Call& call, const Keywords& keywords) {
    LoadConfig wanted;
    const tools::Flags flags = flags_from(keywords, wanted.settings());
    const nb::gil_scoped_release released;
    flags.apply(wanted.settings());
    wanted.engine.validate();
    tools::Progress progress(call);
    progress.stage("loading the model");
    wanted.source.open(flags, wanted.snapshot);
    detail::require_room_for_weights(transformer_.emplace(wanted.source.config));
    with_threads(0, [&] { weights_ = wanted.source.weights<float>(*transformer_, wanted.engine.seed); });
    inputs_ = wanted.source.inputs();
    if (wanted.source.snapshot) keep_run(*wanted.source.snapshot, wanted.source.config);
  }

  const Transformer& transformer() const override { return transformer_.value(); }
  const Weights<float>& weights() const override { return weights_.value(); }
  Weights<float>& weights_to_change() override { return weights_.value(); }
  std::optional<tools::StoredModel> stored() const override {
    if (!config_) return std::nullopt;
    return tools::StoredModel{*config_, vocabulary_, transformer(), weights()};
  }
  std::vector<tools::Path> inputs() const override { return inputs_; }

 private:
  void keep_run(const tools::Snapshot& snapshot, ModelConfig model) {
    if (tools::Path(snapshot.file.name()).filename() == tools::RunFolder::kDiverged)
      tools::warn(fmt::format("the weights are those of {}, which are unhealthy", snapshot.file.name()));
    model.dropout = snapshot.config.model.dropout;
    config_.emplace(snapshot.config).model = std::move(model);
    vocabulary_ = snapshot.vocabulary;
  }

  std::optional<Transformer> transformer_;
  std::optional<Weights<float>> weights_;
  std::optional<tools::RunConfig> config_;
  tools::Vocabulary vocabulary_;
  std::vector<tools::Path> inputs_;
};

}  // namespace

void bind_loaded_model(nb::module_& module) {
  nb::class_<LoadedModel, Model>(module, "LoadedModel")
      .def(nb::init<Call&, const Keywords&>(), "call"_a, "keywords"_a);
  module.def("describe_load", [] { return describe(LoadConfig().settings()); });
}

}  // namespace deepnet::python
