#include "tools/io/progress.hpp"
#include "tools/python/commands/model.hpp"
#include "tools/train/command.hpp"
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
      if (config.resume && setup_->state.step > 0)
        trainer_->keep_if_best();  // before its caller can change them
    });
  }

  nb::bytes folder() const { return nb::bytes(setup_->config.save_dir.c_str()); }

  /// The update's row of metrics.jsonl; nothing once the run has finished or diverged.
  std::optional<std::string> step() {
    const nb::gil_scoped_release released;
    const Lock lock(*this);
    require(!failed_ && trainer_ != nullptr, "this trainer has ended; its run is in {}",
            setup_->config.save_dir);
    if (!trainer_->can_step()) return std::nullopt;
    std::string row;
    saved_.reset();
    try {
      with_threads(threads_, [&] {
        trainer_->step([&](const tools::StepRecord& record) { append_metrics_row(row, record); });
      });
    } catch (...) {
      failed_ = true;
      progress_.stage("");
      with_threads(threads_, [&] {
        if (save_after_failure(*setup_, *trainer_)) release();
      });
      throw;
    }
    return row;
  }

  /// Saves the run as it is now, and writes its summary. After a failure it can be tried again.
  Reply save_run() {
    const nb::gil_scoped_release released;
    const Lock lock(*this);
    require(trainer_ != nullptr, "this trainer has ended; its run is in {}", setup_->config.save_dir);
    if (saved_) return *saved_;
    try {
      with_threads(threads_, [&] {
        saved_ = reply_from(
            outcome_of(conclude(*setup_, trainer_->end(), trainer_->weights(), progress_.on_stage())));
      });
    } catch (...) {
      progress_.stage("");
      throw;
    }
    return *saved_;
  }

  /// Lets go of the folder and of the optimizer. The weights stay.
  void close() {
    const Lock lock(*this);
    if (trainer_ != nullptr) release();
  }

  bool is_open() const { return open_; }
  bool can_step() {
    const Lock lock(*this);
    return trainer_ != nullptr && trainer_->can_step();
  }

  const Transformer& transformer() const override { return setup_->model.value(); }
  const Weights<float>& weights() const override {
    return trainer_ ? trainer_->weights() : final_weights_.value();
  }
  Weights<float>& weights_to_change() override {
    saved_.reset();
    return trainer_ ? trainer_->weights_to_change() : final_weights_.value();
  }
  tools::ModelFile file(bool whole) const override {
    tools::ModelFile file = tools::ModelFile::to_export(stored().value());
    if (whole) file.add_pairs(tools::OwnPairs::of(setup_->config, *setup_->data));
    return file;
  }
  tools::TextModel text_model() const override {
    return {transformer(), &setup_->data->vocabulary, &setup_->config};
  }
  std::vector<Path> inputs() const override {
    std::vector<Path> paths = setup_->config.inputs();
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

  void release() {
    final_weights_ = std::move(*trainer_).take_weights();
    trainer_.reset();
    setup_->folder.reset();
    open_ = false;
  }

  Call never_stopped_;
  tools::Progress progress_{never_stopped_};
  tools::Cluster alone_;
  int threads_ = 0;
  std::atomic<bool> open_{true};
  std::unique_ptr<tools::Setup> setup_;
  std::unique_ptr<tools::Trainer> trainer_;
  std::optional<Weights<float>> final_weights_;
  std::optional<Reply> saved_;  // unless the weights have changed since
  bool failed_ = false;
};

}  // namespace

void bind_trainer(nb::module_& module) {
  nb::class_<SteppedRun, Model>(module, "SteppedRun")
      .def(nb::init<Call&, const Keywords&>(), "call"_a, "keywords"_a)
      .def("folder", &SteppedRun::folder)
      .def("is_open", &SteppedRun::is_open)
      .def("step", &SteppedRun::step)
      .def("can_step", &SteppedRun::can_step)
      .def("save_run", &SteppedRun::save_run)
      .def("close", &SteppedRun::close);
}

}  // namespace deepnet::python
