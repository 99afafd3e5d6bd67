#include "tools/commands/progress.hpp"
#include "tools/commands/train.hpp"
#include "tools/python/model.hpp"
#include "tools/train/run.hpp"

namespace deepnet::python {
namespace {

/// A run of `train` whose caller asks for each update.
class SteppedRun final : public Model {
 public:
  SteppedRun(Call& call, const Keywords& keywords) {
    const tools::Flags flags = flags_from(keywords, find_command("train")->settings());
    const nb::gil_scoped_release released;
    const tools::RunConfig config = tools::gather_config(flags);
    threads_ = static_cast<int>(config.engine.threads);
    with_threads(threads_, [&] {
      tools::Progress preparing(call);
      preparing.stage("preparing the data and the model");
      setup_ = std::make_unique<tools::Setup>(config);
      preparing.stage("preparing the weights");
      announce(*setup_);
      make_paths_absolute();
      trainer_ = std::make_unique<tools::Trainer>(*setup_, alone_, progress_.on_stage());
    });
  }

  nb::bytes folder() const { return nb::bytes(setup_->config.save_dir.c_str()); }

  /// The update's row of metrics.jsonl; nothing once the run has finished or diverged.
  std::optional<std::string> step() {
    const nb::gil_scoped_release released;
    const Turn turn(*this);
    if (!trainer().can_step()) return std::nullopt;
    std::string row;
    or_give_up(
        [&] { trainer_->step([&](const tools::StepRecord& record) { append_metrics_row(row, record); }); });
    return row;
  }

  Reply finish() {
    const nb::gil_scoped_release released;
    const Turn turn(*this);
    trainer();
    tools::Summary summary;
    or_give_up([&] { summary = conclude(*setup_, std::move(trainer_), progress_.on_stage()); });
    setup_->folder.reset();
    return reply_from(outcome_of(summary));
  }

  bool is_open() const { return open_; }

  const Transformer& transformer() const override { return setup_->model.value(); }
  const Weights<float>& weights() const override { return trainer().weights(); }
  Weights<float>& weights_to_change() override { return trainer().weights_to_change(); }
  std::optional<tools::StoredModel> stored() const override { return setup_->stored(weights()); }
  std::vector<tools::Path> inputs() const override {
    std::vector<tools::Path> paths = setup_->config.inputs();
    paths.emplace_back(setup_->config.save_dir);
    return paths;
  }

 private:
  /// The caller may change its directory between two steps.
  void make_paths_absolute() {
    tools::RunConfig& config = setup_->config;
    apply_toml(config.settings(), config.toml(), "the run's config");  // which records absolute paths
    config.save_dir = std::filesystem::absolute(config.save_dir);
    setup_->folder.emplace(config);
  }

  tools::Trainer& trainer() const {
    require(trainer_ != nullptr, "this trainer has ended; its run is in {}", setup_->config.save_dir);
    return *trainer_;
  }

  /// After a failure the logs and the state may disagree, so the run is left as a killed one would be.
  void or_give_up(Callback<> work) {
    try {
      with_threads(threads_, work);
      open_ = trainer_ != nullptr;
    } catch (...) {
      open_ = false;
      progress_.stage("");
      trainer_.reset();
      setup_->folder.reset();
      throw;
    }
  }

  Call never_stopped_;
  tools::Progress progress_{never_stopped_};
  tools::Cluster alone_;
  int threads_ = 0;
  std::atomic<bool> open_{true};
  std::unique_ptr<tools::Setup> setup_;
  std::unique_ptr<tools::Trainer> trainer_;
};

}  // namespace

void bind_trainer(nb::module_& module) {
  nb::class_<SteppedRun, Model>(module, "SteppedRun")
      .def(nb::init<Call&, const Keywords&>(), "call"_a, "keywords"_a)
      .def("folder", &SteppedRun::folder)
      .def("is_open", &SteppedRun::is_open)
      .def("step", &SteppedRun::step)
      .def("finish", &SteppedRun::finish);
}

}  // namespace deepnet::python
