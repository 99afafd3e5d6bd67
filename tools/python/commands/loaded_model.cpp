#include "tools/interop/model_source.hpp"
#include "tools/io/progress.hpp"
#include "tools/python/commands/model.hpp"
#include "tools/store/run_folder.hpp"

namespace deepnet::python {
namespace {

/// The flags of `load`.
struct LoadConfig {
  tools::ModelSource source;
  tools::EngineConfig engine;

  tools::Settings settings() {
    return tools::concat({source.settings(),
                          {tools::snapshot_setting(source.snapshot_kind),
                           {"seed", &engine.seed, "The random seed for fresh weights"}}});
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
    wanted.source.or_diverged = true;
    wanted.source.open(flags);
    if (wanted.source.overrides_loops())
      flags.refuse({"loops"}, "a stored model keeps its own; give loops to translate, probe or reach");
    weights_ = wanted.source.load(transformer_.emplace(wanted.source.model(flags)), wanted.engine);
    inputs_ = wanted.source.inputs();
    if (wanted.source.stored) vocabulary_ = wanted.source.stored->vocabulary;
    if (wanted.source.snapshot() != nullptr) keep_run(*wanted.source.snapshot());
  }

  const Transformer& transformer() const override { return transformer_.value(); }
  const Weights<float>& weights() const override { return weights_.value(); }
  Weights<float>& weights_to_change() override { return weights_.value(); }
  tools::TextModel text_model() const override {
    return {transformer(), vocabulary_ ? &*vocabulary_ : nullptr, config_ ? &*config_ : nullptr};
  }
  std::vector<Path> inputs() const override { return inputs_; }
  tools::ModelFile file(bool whole) const override {
    if (!config_) return tools::ModelFile::to_export(transformer(), weights(), text_model().origin());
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
  }

  std::optional<Transformer> transformer_;
  std::optional<Weights<float>> weights_;
  std::optional<tools::RunConfig> config_;
  std::optional<tools::Vocabulary> vocabulary_;
  std::optional<tools::OwnPairs> pairs_;
  std::optional<std::string> data_fingerprint_;
  std::vector<Path> inputs_;
};

}  // namespace

void bind_loaded_model(nb::module_& module) {
  nb::class_<LoadedModel, Model>(module, "LoadedModel")
      .def(nb::init<Call&, const Keywords&, const std::optional<nb::bytes>&>(), "call"_a, "keywords"_a,
           "pickled"_a.none());
  module.def(
      "located",
      [](const nb::bytes& word) {
        const std::string path = tools::located(std::string(word.c_str(), word.size()));
        return nb::bytes(path.data(), path.size());
      },
      "word"_a);
  module.def("describe_load", [] { return describe(LoadConfig().settings()); });
}

}  // namespace deepnet::python
