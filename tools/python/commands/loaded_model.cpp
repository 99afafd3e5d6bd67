#include "tools/interop/model_source.hpp"
#include "tools/io/progress.hpp"
#include "tools/python/commands/model.hpp"
#include "tools/store/run_folder.hpp"
#include "tools/translate/search_config.hpp"

namespace deepnet::python {
namespace {

/// The flags of `load`.
struct LoadConfig {
  tools::ModelSource source;
  std::optional<tools::SnapshotKind> snapshot;
  tools::EngineConfig engine;

  tools::Settings settings() {
    return tools::concat(
        {source.settings(),
         {tools::snapshot_setting(snapshot), {"seed", &engine.seed, "The random seed for fresh weights"}}});
  }
};

class LoadedModel final : public Model {
 public:
  /// `pickled` is what to_bytes() gave, in place of a run.
  LoadedModel(Call& call, const Keywords& keywords, const std::optional<nb::bytes>& pickled) {
    LoadConfig wanted;
    tools::Flags flags = flags_from(keywords, wanted.settings());
    if (pickled) {
      const auto file = std::make_shared<File>(File::in_memory("the pickled model"));
      file->write({pickled->c_str(), pickled->size()});
      flags.set_model("RUN", file);
    }
    const nb::gil_scoped_release released;
    flags.apply(wanted.settings());
    wanted.engine.validate();
    tools::Progress progress(call);
    progress.stage("loading the model");
    wanted.source.open(flags, wanted.snapshot);
    if (wanted.source.overrides_loops())
      flags.refuse({"loops"}, "a stored model keeps its own; give loops to translate, probe or reach");
    require_room_for_weights(
        transformer_.emplace(wanted.source.config, flags.schemes.find(wanted.source.config.scheme)));
    with_threads(0, [&] { weights_ = wanted.source.weights<float>(*transformer_, wanted.engine.seed); });
    inputs_ = wanted.source.inputs();
    origin_ = wanted.source.origin;
    if (wanted.source.snapshot) keep_run(*wanted.source.snapshot);
  }

  const Transformer& transformer() const override { return transformer_.value(); }
  const Weights<float>& weights() const override { return weights_.value(); }
  Weights<float>& weights_to_change() override { return weights_.value(); }
  std::optional<tools::StoredModel> stored() const override {
    if (!config_) return std::nullopt;
    return tools::StoredModel{*config_, vocabulary_, transformer(), weights()};
  }
  std::vector<Path> inputs() const override { return inputs_; }
  const tools::ForeignOrigin* origin() const override { return origin_ ? &*origin_ : nullptr; }
  tools::ModelFile file(bool whole) const override {
    if (!config_) return tools::ModelFile::to_export(transformer(), weights(), origin_);
    tools::ModelFile file = tools::ModelFile::to_export(stored().value());
    if (whole) file.add_pairs(pairs_);
    if (whole && !pairs_) file.add_corpus(*config_, data_fingerprint_);
    return file;
  }

 private:
  void keep_run(const tools::Snapshot& snapshot) {
    if (Path(snapshot.file.name()).stem() == tools::RunFolder::kDiverged)
      tools::warn(fmt::format("the weights are those of {}, which are unhealthy", snapshot.file.name()));
    config_.emplace(snapshot.config).model = transformer().config();
    config_->scheme_fingerprint = transformer().fingerprint();
    pairs_ = snapshot.own_pairs();
    if (!pairs_ && config_->data.text.used()) data_fingerprint_ = snapshot.data_fingerprint();
    vocabulary_ = snapshot.vocabulary;
  }

  std::optional<Transformer> transformer_;
  std::optional<Weights<float>> weights_;
  std::optional<tools::RunConfig> config_;
  tools::Vocabulary vocabulary_;
  std::optional<tools::OwnPairs> pairs_;
  std::optional<std::string> data_fingerprint_;
  std::optional<tools::ForeignOrigin> origin_;
  std::vector<Path> inputs_;
};

}  // namespace

void bind_loaded_model(nb::module_& module) {
  nb::class_<LoadedModel, Model>(module, "LoadedModel")
      .def(nb::init<Call&, const Keywords&, const std::optional<nb::bytes>&>(), "call"_a, "keywords"_a,
           "pickled"_a.none());
  module.def("describe_load", [] { return describe(LoadConfig().settings()); });
}

}  // namespace deepnet::python
