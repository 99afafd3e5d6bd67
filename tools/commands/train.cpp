#include "tools/commands/train.hpp"

#include "tools/commands/progress.hpp"
#include "tools/commands/terminal.hpp"
#include "tools/io/text.hpp"
#include "tools/train/run.hpp"

namespace deepnet::tools {
namespace {

/// Shows the means over the updates since it last showed anything.
class TrainingProgress {
 public:
  TrainingProgress(const RunConfig& config, Progress& progress) : config_(config), progress_(progress) {}

  void operator()(const StepRecord& record) {
    totals_ += record.result.totals;
    seconds_ += record.seconds;
    // The time before the first update is no guide to the time left.
    if (++steps_ == 1) started_ = record.elapsed - record.seconds;
    if (steps_ == 1 || record.step == config_.max_update || record.validation != nullptr || progress_.due())
      show(record);
    if (record.validation == nullptr) return;
    const Metric metric = config_.valid_metric;
    const MetricValues values = record.validation->mean();
    const std::string score = metric == Metric::loss || !values.decoded()
                                  ? ""
                                  : fmt::format(", {} {:.2f}", kMetrics[metric], values[metric]);
    progress_.note(fmt::format("update {}: validation loss {:.3f}{}", record.step, values.loss, score));
  }

 private:
  void show(const StepRecord& record) {
    const auto tokens = static_cast<double>(totals_.tokens);
    double left = (record.elapsed - started_) / static_cast<double>(steps_) *
                  static_cast<double>(config_.max_update - record.step);
    if (config_.max_minutes > 0) left = std::clamp(60 * config_.max_minutes - record.elapsed, 0.0, left);
    progress_.show(fmt::format("update {}/{}  loss {:.3f}  lr {:.2e}  {} tokens/s  {} left", record.step,
                               config_.max_update, totals_.loss / tokens, record.result.rate,
                               with_commas(std::llround(tokens / seconds_)), as_duration(left)));
    totals_ = {};
    seconds_ = 0;
  }

  const RunConfig& config_;
  Progress& progress_;
  LossTotals totals_;
  double seconds_ = 0;
  double started_ = 0;
  Index steps_ = 0;
};

class TrainCommand final : public Command {
  About about() const override {
    return {"train", "Train a model on a toy task or on text, logging every layer",
            "deepnet train --task reverse --encoder-layers 50 --decoder-layers 50 --save-dir runs/deep",
            "; every setting is a flag, as in --config FILE or --save-dir RUN", true};
  }
  Settings settings() override {
    return with_group({config_flag(config_.config_file), json_switch()}, "", config_.settings());
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    config_.engine.validate();
    const std::unique_ptr<Cluster> cluster = caller.join_cluster();

    if (!cluster->leads()) {
      caller.defer_interrupts();  // rank 0 decides when to stop
      with_threads(cluster->threads(config_.engine.threads), [&] { follow(*cluster); });
      return {};
    }
    config_ = gather_config(flags);
    Summary summary;
    with_threads(cluster->threads(config_.engine.threads), [&] {
      Progress progress(caller);
      progress.stage("preparing the data and the model");
      Setup setup(config_, cluster->host());
      progress.stage("");
      announce(setup);
      summary = run_training(setup, *cluster, caller.defer_interrupts(),
                             TrainingProgress(setup.config, progress), progress.on_stage());
    });
    return outcome_of(summary);
  }

  RunConfig config_;
};

}  // namespace

RunConfig gather_config(const Flags& flags) {
  RunConfig config;
  flags.apply(with_group({config_flag(config.config_file)}, "", config.settings()));
  const ConfigAndFlags given(config.config_file, flags);
  given.apply(config.settings());
  const Path folder = config.save_dir;
  if (const std::optional<Path> record = config.resume ? RunFolder::recorded_config(folder) : std::nullopt) {
    config.read_record(*record);
  } else if (config.resume && RunFolder::can_resume(folder)) {
    apply_toml(config.settings(), Snapshot(folder / RunFolder::kLast).config.toml(), "the snapshot's config");
  } else if (!config.weights.empty()) {
    config.model = model_in(TensorReader(Path(config.weights)));
  }
  given.apply(config.settings());
  config.resolve();
  config.warn_of_unused();
  return config;
}

void announce(const Setup& setup) {
  const RunConfig& config = setup.config;
  const std::string activations =
      setup.memory.recompute == 0
          ? "keeping all activations"
          : fmt::format("recomputing with a checkpoint every {} layers", setup.memory.recompute);
  note(fmt::format("{}memory: about {}, {}; {} shards on {} threads", model_text(describe(*setup.model)),
                   in_bytes(setup.memory.bytes), activations, config.shards, thread_count()));
  announce_data(config, *setup.data);
  note(fmt::format("run folder: {}{}", config.save_dir,
                   config.resume ? fmt::format(", resumed after update {}", setup.state.step) : ""));
}

Outcome outcome_of(const Summary& summary) {
  const Outcome::Kind kind = summary.status == Status::interrupted
                                 ? Outcome::Kind::interrupted
                                 : Outcome::faulted_unless(summary.status != Status::diverged);
  return {to_json(summary), summary_text(summary), kind};
}

std::unique_ptr<Command> train_command() { return std::make_unique<TrainCommand>(); }

}  // namespace deepnet::tools
