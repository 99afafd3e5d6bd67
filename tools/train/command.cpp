#include "tools/train/command.hpp"

#include "tools/config/text_defaults.hpp"
#include "tools/data/parallel_text.hpp"
#include "tools/interop/stored_weights.hpp"
#include "tools/io/progress.hpp"
#include "tools/score/tokenizers.hpp"
#include "tools/store/record.hpp"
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
    foretell(record);
    if (record.validation == nullptr) return;
    const Metric metric = config_.valid_metric;
    const MetricValues values = record.validation->mean();
    const std::string score = metric == Metric::loss || !values.decoded()
                                  ? ""
                                  : fmt::format(", {} {:.2f}", kMetrics[metric], values[metric]);
    progress_.note(fmt::format("update {}: {} {:.3f}{}", record.step,
                               record.held_out ? "validation loss" : "loss on training pairs", values.loss,
                               score));
  }

 private:
  /// Once, when the pace has settled: the first updates are slowed by page faults, and by logging every
  /// layer.
  void foretell(const StepRecord& record) {
    constexpr Index kSettled = 100;
    if (steps_ == 1) second_started_ = record.elapsed;
    if (foretold_ || !config_.data.text.used()) return;
    const double taken = record.elapsed - second_started_;
    foretold_ = steps_ == kSettled || (steps_ >= 3 && taken >= 5) || record.step == config_.max_update;
    if (!foretold_) return;
    const double left = seconds_left(record, taken / static_cast<double>(std::max<Index>(steps_ - 1, 1)));
    progress_.note(
        fmt::format("training will take about {} in all", as_duration(std::ceil(record.elapsed + left))));
  }

  double seconds_left(const StepRecord& record, double an_update) const {
    const double left = an_update * static_cast<double>(config_.max_update - record.step);
    return config_.max_minutes > 0 ? std::clamp(60 * config_.max_minutes - record.elapsed, 0.0, left) : left;
  }

  void show(const StepRecord& record) {
    const auto tokens = static_cast<double>(totals_.tokens);
    const double left = seconds_left(record, (record.elapsed - started_) / static_cast<double>(steps_));
    progress_.show(fmt::format("update {}/{}  loss {:.3f}  lr {:.2e}  {} tokens/s  {} left", record.step,
                               config_.max_update, totals_.mean_loss(), record.result.rate,
                               with_commas(std::llround(tokens / seconds_)), as_duration(left)));
    totals_ = {};
    seconds_ = 0;
  }

  const RunConfig& config_;
  Progress& progress_;
  LossTotals totals_;
  double seconds_ = 0;
  double started_ = 0;
  double second_started_ = 0;
  bool foretold_ = false;
  Index steps_ = 0;
};

std::string chosen_flags(RunConfig config) {
  std::string text;
  for (const Setting& setting : config.settings()) {
    if (config.left_to_corpus.contains(setting.name))
      text += " --" + setting.name + (setting.is_switch() ? "" : " " + setting.text());
  }
  return text;
}

class TrainCommand final : public Command {
  About about() const override {
    return {"train",
            "Train a model on a toy task, or on text with defaults that follow the corpus",
            "deepnet train --task reverse --layers 50 --save-dir runs/deep",
            "scheme layers dim task train-src train-tgt train-text weights lr warmup-updates max-update "
            "save-dir resume config",
            "; every setting is a flag, as in --config FILE or --save-dir RUN",
            true};
  }
  Settings settings() override {
    return concat({{config_flag(config_.config_file), json_switch()}, config_.settings()});
  }

  Outcome run(const Flags& flags, Caller& caller) override {
    config_.engine.validate();
    const std::unique_ptr<Cluster> cluster = Cluster::of(caller);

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
  flags.apply(concat({{config_flag(config.config_file)}, config.settings()}));
  const ConfigAndFlags given(config.config_file, flags);
  given.apply(config.settings());
  config.take_objects(flags);
  const std::string weights = config.weights = located(config.weights);
  const Path folder = config.save_dir;
  if (const std::optional<Path> record = config.resume ? RunFolder::recorded_config(folder) : std::nullopt) {
    read_record(config, *record);
  } else if (config.resume && RunFolder::can_resume(folder)) {
    RunFolder::check_config(folder);
    apply_toml(config.settings(), Snapshot(RunFolder::last_in(folder)).config.toml(),
               "the snapshot's config");
  } else if (config.has_weights()) {
    take_model_of(StoredWeights(config), config);
  }
  given.apply(config.settings());
  config.take_objects(flags);
  if (!weights.empty()) config.weights = weights;  // the folder, and not its name on the hub
  if (!config.resume && config.has_weights() && !config.is_fine_tuning() &&
      config.model.positions == Positions::learned && config.data.max_positions == 0) {
    const bool reads_both = config.model.encoder_layers == 0 && !config.data.text.is_language_model();
    config.data.max_positions = config.model.learned_positions / (reads_both ? 2 : 1);
  }
  if (!config.resume && config.data.text.used())
    leave_to_corpus(config, [&](const std::string& name) {
      const bool is_a_depth =
          name == "decoder-layers" || (name == "encoder-layers" && !config.data.text.is_language_model());
      return given.has(name) || (is_a_depth && given.has("layers"));
    });
  config.refuse_one_loop(flags);
  config.resolve();
  config.warn_of_unused();
  return config;
}

void announce_data(const RunConfig& config, const Dataset& data) {
  note("data: " + data.description);
  if (!data.held_out) {
    note("no validation files, and too little text to hold any out: the scores will be of training pairs");
  } else if (config.data.text.used() && validation_files(config.data.text).empty()) {
    Index held = 0;
    for (const ValidationSet& set : data.validation) held += set.pairs.size();
    note(fmt::format("no validation files, so {} more are held out to validate on", with_commas(held)));
  }
  if (!data.first_pair.empty()) note("the first is: " + data.first_pair);
  if (data.unknown_share > 0 && config.data.text.aligned)
    note(fmt::format("{:.3g}% of the training tokens are rare words, which stand for unknown ones",
                     100 * data.unknown_share));
  if (data.unknown_share > 0 && !config.data.text.aligned)
    warn(fmt::format("{:.3g}% of the training tokens are unknown to the vocabulary, and become ⁇",
                     100 * data.unknown_share));
  if (config.data.text.is_language_model()) return;
  for (const ValidationSet& set : data.validation)
    warn_if_unspaced(set.references, config.valid_tokenize, "--valid-tokenize");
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
  if (!config.left_to_corpus.empty()) note("chosen for this corpus:" + chosen_flags(config));
  note(fmt::format("run folder: {}{}", one_line(config.save_dir),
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
