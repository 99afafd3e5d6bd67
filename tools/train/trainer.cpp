#include "tools/train/trainer.hpp"

#include "tools/io/run_logs.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {
namespace {

bool is_multiple(Index step, Index interval) { return interval > 0 && step % interval == 0; }

}  // namespace

Trainer::Trainer(Setup& setup, Cluster* cluster)
    : config_(setup.config),
      data_(*setup.data),
      folder_(*setup.folder),
      state_(setup.state),
      setup_(setup),
      learner_(config_, *setup.model, setup.starting_weights(), setup.memory.recompute, cluster),
      team_(cluster, config_, learner_),
      model_update_(data_.validation.front().pairs, config_.engine.chosen_products()) {
  if (setup.resumed) {
    team_.load_moments([&](std::span<Weights<float>> moments) { setup.resumed->read_moments(moments); });
    setup.resumed.reset();
    folder_.rewind(state_.step);
  } else {
    folder_.clear();
    state_.initial_output = model_update_.output(learner_.model, learner_.weights);
  }
  write_file(folder_ / "config.toml", config_.toml());
  log_.emplace(folder_.path(), config_, data_, state_.step);
  const std::vector<Json> earlier = read_metrics(folder_.path());
  if (!earlier.empty()) earlier_seconds_ = earlier.back().value("elapsed", 0.0);
}

bool Trainer::is_finished() const {
  return state_.step >= config_.max_update ||
         (config_.patience > 0 && state_.stale_validations >= config_.patience) ||
         (config_.max_minutes > 0 && earlier_seconds_ + clock_.seconds() >= 60 * config_.max_minutes);
}

bool Trainer::is_logged(Index step) const {
  return step <= config_.log_first || is_multiple(step, config_.log_interval);
}

Json Trainer::run(const std::atomic<bool>& stop, const std::function<void(const StepRecord&)>& on_step) {
  Ending ending;
  while (!is_finished() && !ending.diverged_step && !stop) {
    StepRecord record = train_step();
    learner_.charge(nullptr);
    if (!record.result.finite) {
      ending.diverged_step = record.step;
      ending.first_bad_layer = first_non_finite(learner_.figures().layers());
    } else if (is_multiple(record.step, config_.valid_interval)) {
      validate(record);
    }
    record.elapsed = earlier_seconds_ + clock_.seconds();
    log_->write_step(record);
    if (on_step) on_step(record);
    if (record.result.finite && is_multiple(record.step, config_.save_interval)) save();
  }
  save();
  team_.dismiss();
  learner_.release_moments();
  ending.interrupted = !ending.diverged_step && !is_finished();
  ending.stopped_early = config_.patience > 0 && state_.stale_validations >= config_.patience;
  ending.seconds = earlier_seconds_ + clock_.seconds();

  Json summary = summarise(setup_, learner_, ending);
  write_file(folder_ / "summary.json", to_text(summary, 2) + "\n");
  return summary;
}

StepRecord Trainer::train_step() {
  const Stopwatch watch;
  learner_.charge("data");
  const Index step = state_.step + 1;
  DataPosition position = state_.position;
  batch_.clear();
  for (Index i = 0; i < config_.update_freq; ++i) data_.next(position, batch_);

  const bool logged = is_logged(step);
  StepRecord record{step, team_.step(batch_, step, logged), state_.position.epoch};
  if (!record.result.finite && !logged) team_.step(batch_, step, true);  // again, to see where it went wrong
  if (logged || !record.result.finite) log_->write_layers(step, learner_);
  if (record.result.finite) {
    state_.step = step;
    state_.position = position;
    // It takes a forward pass of its own, too much to pay at each of the first updates.
    const Index every = config_.model_update_interval;
    if (logged && (step <= every || step % every == 0 || step > config_.log_first))
      record.model_update = model_update_.since(state_.initial_output, learner_.model, learner_.weights);
  }
  record.seconds = watch.seconds();
  return record;
}

void Trainer::validate(StepRecord& record) {
  validation_ = evaluate(config_, data_, learner_.model, learner_.weights, config_.valid_metric != "loss");
  record.validation = &validation_;
  const double merit = validation_.merit(config_.valid_metric);
  ++state_.stale_validations;
  if (std::isfinite(merit) && (!state_.best_merit || merit > *state_.best_merit)) {
    state_.best_merit = merit;
    state_.best_step = state_.step;
    state_.stale_validations = 0;
    if (!config_.no_snapshots) save_snapshot(folder_ / "best.safetensors", stored(learner_.weights));
  }
  if (config_.average_last == 0) return;
  save_snapshot(folder_.kept_weights(state_.step), stored(learner_.weights));
  const std::vector<Index> kept = folder_.kept_steps();
  for (Index i = 0; i < length(kept) - config_.average_last; ++i)
    std::filesystem::remove(folder_.kept_weights(kept[i]));
}

void Trainer::save() {
  if (config_.no_snapshots || saved_step_ == state_.step) return;
  log_->sync();  // first, so that no snapshot is ahead of its logs
  team_.with_moments([&](std::span<const Weights<float>> moments) {
    save_snapshot(folder_ / "last.safetensors", stored(learner_.weights), &state_, moments);
  });
  saved_step_ = state_.step;
}

}  // namespace deepnet::tools
