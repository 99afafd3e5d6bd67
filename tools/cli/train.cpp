#include "tools/cli/command.hpp"
#include "tools/cli/interrupts.hpp"
#include "tools/cli/progress.hpp"
#include "tools/config/toml.hpp"
#include "tools/io/text.hpp"
#include "tools/report/terminal.hpp"
#include "tools/train/summary.hpp"
#include "tools/train/trainer.hpp"

namespace deepnet::tools {
namespace {

/// Shows the means over the updates since it last showed anything.
class TrainingProgress {
 public:
  explicit TrainingProgress(const RunConfig& config) : config_(config) {}

  void operator()(const StepRecord& record) {
    totals_ += record.result.totals;
    seconds_ += record.seconds;
    ++steps_;
    if (steps_ == 1 || record.step == config_.max_update || record.validation != nullptr || progress_.due())
      show(record);
    if (record.validation == nullptr) return;
    const Metric metric = config_.valid_metric;
    progress_.note(fmt::format(
        "update {}: validation loss {:.3f}{}", record.step, record.validation->metric(Metric::loss),
        metric == Metric::loss
            ? ""
            : fmt::format(", {} {:.2f}", kMetrics[metric], record.validation->metric(metric))));
  }

 private:
  void show(const StepRecord& record) {
    const auto tokens = static_cast<double>(totals_.tokens);
    double left = progress_.seconds() / static_cast<double>(steps_) *
                  static_cast<double>(config_.max_update - record.step);
    if (config_.max_minutes > 0) left = std::clamp(60 * config_.max_minutes - record.elapsed, 0.0, left);
    progress_.show(fmt::format("update {}/{}  loss {:.3f}  lr {:.2e}  {} tokens/s  {} left", record.step,
                               config_.max_update, totals_.loss / tokens, record.result.rate,
                               with_commas(std::llround(tokens / seconds_)), as_duration(left)));
    totals_ = {};
    seconds_ = 0;
  }

  const RunConfig& config_;
  Progress progress_;
  LossTotals totals_;
  double seconds_ = 0;
  Index steps_ = 0;
};

void announce(const Setup& setup) {
  const RunConfig& config = setup.config;
  const std::string activations =
      setup.memory.recompute == 0
          ? "keeping all activations"
          : fmt::format("recomputing with a checkpoint every {} layers", setup.memory.recompute);
  note(fmt::format("{}memory: about {}, {}; {} shards on {} threads",
                   model_text(describe_model(*setup.model)), in_bytes(setup.memory.bytes), activations,
                   config.shards, thread_count()));
  announce_data(config, *setup.data);
  note(fmt::format("run folder: {}{}", config.save_dir,
                   config.resume ? fmt::format(", resumed after update {}", setup.state.step) : ""));
}

class TrainCommand final : public Command {
  About about() const override {
    return {"train", "Train a model on a toy task or on text, logging every layer",
            "deepnet train --task reverse --encoder-layers 50 --decoder-layers 50 --save-dir runs/deep",
            "; every setting is a flag, as in --config FILE or --save-dir RUN", true};
  }
  Settings settings() override {
    return with_group(
        {{"config", &config_.config_file, "A TOML file whose keys are these flags; flags override it"},
         json_switch(json_)},
        "", config_.settings());
  }

  /// Later sources override earlier ones: the model in --weights, the run being resumed, --config, the flags.
  void gather_config(const Flags& flags) {
    const std::string toml = config_.config_file.empty() ? "" : read_config(config_.config_file);
    const auto apply_file_and_flags = [&] {
      apply_toml(config_.settings(), toml, config_.config_file);
      flags.apply(config_.settings());
    };
    apply_file_and_flags();
    const Path folder = config_.save_dir;
    if (const std::optional<Path> record =
            config_.resume ? RunFolder::recorded_config(folder) : std::nullopt) {
      config_.follow_format(apply_toml_file(config_.settings(), *record));
    } else if (config_.resume && RunFolder::can_resume(folder)) {
      apply_toml(config_.settings(), Snapshot(folder / RunFolder::kLast).config.toml(),
                 "the snapshot's config");
    } else if (!config_.weights.empty()) {
      config_.model = model_in(TensorReader(Path(config_.weights)));
    }
    apply_file_and_flags();
    config_.resolve();
    config_.warn_of_unused();
  }

  int run(const Flags& flags) override {
    config_.engine.validate();
    const std::unique_ptr<Cluster> cluster = flags.join_cluster();

    if (cluster && cluster->rank() > 0) {
      const Interrupts interrupts;  // rank 0 decides when to stop
      with_threads(threads_for(config_.engine.threads, cluster.get()), [&] { follow(*cluster); });
      return kDone;
    }
    gather_config(flags);
    Json summary;
    with_threads(threads_for(config_.engine.threads, cluster.get()), [&] {
      Setup setup(config_, Host::of(cluster.get()));
      announce(setup);
      const Interrupts interrupts;
      Trainer trainer(setup, cluster.get());
      TrainingProgress progress(setup.config);
      summary = trainer.run(Interrupts::flag(), std::ref(progress));
    });
    print(json_ ? to_text(summary) + "\n" : summary_text(summary));
    if (summary["status"] == "interrupted") return Interrupts::status();
    return summary["status"] == "diverged" ? kDivergedOrLawBroken : kDone;
  }

  RunConfig config_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace deepnet::tools
