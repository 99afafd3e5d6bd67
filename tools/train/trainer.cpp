#include "tools/train/trainer.hpp"

#include "tools/io/run_logs.hpp"

namespace deepnet::tools {
namespace {

bool is_multiple(Index step, Index interval) { return interval > 0 && step % interval == 0; }

std::optional<Index> best_step_of(const TrainingState& state) {
  return state.best_merit ? std::optional(state.best_step) : std::nullopt;
}

}  // namespace

Trainer::Trainer(Setup& setup, Cluster* cluster)
    : config_(setup.config),
      data_(*setup.data),
      folder_(*setup.folder),
      state_(setup.state),
      setup_(setup),
      learner_(config_, *setup.model, setup.starting_weights(), setup.memory.recompute, cluster),
      team_(cluster, config_, learner_),
      model_update_(data_.validation.front().pairs, config_.engine.products) {
  const bool resuming = setup.resumed.has_value();
  if (resuming) {
    team_.load_moments([&](std::span<Weights<float>> moments) { setup.resumed->read_moments(moments); });
    setup.resumed.reset();
    last_step_ = state_.step;
  } else {
    state_.initial_output = model_update_.output(learner_.model, learner_.weights);
  }

  // All is loaded, so the disk may change.
  setup.claim_folder();
  if (resuming) {
    folder_.rewind(state_.step, best_step_of(state_));
    folder_.record_config(config_.toml());
  } else {
    folder_.start_afresh(config_.toml());
  }
  log_.emplace(folder_.path(), config_, data_, state_.step);
  if (const MetricsDigest earlier = digest_metrics(folder_.path()); earlier.updates > 0) {
    earlier_seconds_ = number_at(earlier.last.back(), "elapsed");
    first_loss_ = number_at(earlier.first.front(), "nll");
  }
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
    const std::optional<Index> earlier_best = best_step_of(state_);
    if (!record.result.finite) {
      ending.diverged_step = record.step;
      ending.first_bad_layer = first_non_finite(learner_.figures().layers());
    } else if (is_multiple(record.step, config_.valid_interval)) {
      validate(record);
    }
    record.elapsed = earlier_seconds_ + clock_.seconds();
    log_->write_step(record);
    if (on_step) on_step(record);
    if (config_.no_snapshots || !record.result.finite) continue;
    if (record.validation != nullptr) keep_validated_weights(earlier_best);
    if (is_multiple(record.step, config_.save_interval) && health() == Health::good) save_last();
  }
  save_at_end(ending);
  team_.dismiss();
  learner_.end_training();
  ending.interrupted = !ending.diverged_step && !is_finished();
  ending.stopped_early = config_.patience > 0 && state_.stale_validations >= config_.patience;
  ending.seconds = earlier_seconds_ + clock_.seconds();

  Json summary = summarise(setup_, learner_, ending);
  write_file(folder_ / RunFolder::kSummary, to_text(summary, 2) + "\n");
  return summary;
}

DataPosition Trainer::read_batch(DataPosition position) {
  batch_.clear();
  for (Index i = 0; i < config_.update_freq; ++i) data_.next(position, batch_);
  return position;
}

StepRecord Trainer::train_step() {
  const Stopwatch watch;
  learner_.charge("data");
  const Index step = state_.step + 1;
  const DataPosition position = read_batch(state_.position);

  const bool logged = is_logged(step);
  StepRecord record{step, team_.step(batch_, step, logged), state_.position.epoch};
  if (!record.result.finite && !logged) team_.step(batch_, step, true);  // again, to see where it went wrong
  if (logged || !record.result.finite) log_->write_layers(step, learner_);
  if (record.result.finite) {
    if (step == 1) first_loss_ = record.result.nll();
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
  validation_ =
      evaluate(config_, data_, learner_.model, learner_.weights, config_.valid_metric != Metric::loss);
  record.validation = &validation_;
  const double merit = validation_.merit(config_.valid_metric);
  ++state_.stale_validations;
  if (std::isfinite(merit) && (!state_.best_merit || merit > *state_.best_merit)) {
    state_.best_merit = merit;
    state_.best_step = state_.step;
    state_.stale_validations = 0;
  }
}

Trainer::Health Trainer::health() {
  read_batch(state_.position);
  const StepResult next = team_.trial(batch_, state_.step + 1);
  if (!next.finite) return Health::not_finite;
  // A few updates before a NaN, the loss is already huge, and no lower rate brings such weights back.
  const double limit = 2 * std::max(std::log(static_cast<double>(config_.model.vocab_size)), first_loss_);
  if (next.nll() <= limit) return Health::good;
  const double held_out =
      evaluate(config_, data_, learner_.model, learner_.weights, false).metric(Metric::loss);
  return held_out <= limit ? Health::good : Health::exploded;  // one small batch may just be hard
}

void Trainer::keep_validated_weights(std::optional<Index> earlier_best) {
  const bool is_best = best_step_of(state_) == state_.step;
  const bool is_kept = config_.average_last > 0 && std::isfinite(validation_.metric(Metric::loss));
  if (!is_best && !is_kept) return;
  if (RunFolder::is_replacing(folder_.path())) {  // two runs' snapshots never mix
    if (health() != Health::good) return;
    save_last();
  }
  if (is_best) {
    if (earlier_best && last_step_ && *earlier_best <= *last_step_) folder_.set_best_aside(*earlier_best);
    save_snapshot(folder_ / RunFolder::kBest, stored(learner_.weights));
  }
  if (is_kept) {
    save_snapshot(folder_.kept_weights(state_.step), stored(learner_.weights));
    folder_.prune_kept(config_.average_last, last_step_.value_or(-1));
  }
}

void Trainer::save_at_end(Ending& ending) {
  if (config_.no_snapshots) return folder_.finish_without_snapshot();
  if (saved_step_ != state_.step) {
    const Health now = ending.diverged_step ? Health::not_finite : health();
    ending.set_aside = now == Health::not_finite || (now == Health::exploded && folder_.holds_snapshot());
    if (ending.set_aside) {
      save_with_state(RunFolder::kDiverged);
    } else {
      save_last();
    }
  }
  ending.last_step = last_step_;
}

void Trainer::save_last() {
  if (saved_step_ == state_.step) return;
  save_with_state(RunFolder::kLast);
  folder_.saved_last(config_.average_last);
  last_step_ = saved_step_ = state_.step;
}

void Trainer::save_with_state(const char* name) {
  log_->sync();  // first, so that no snapshot is ahead of its logs
  team_.with_moments([&](std::span<const Weights<float>> moments) {
    save_snapshot(folder_ / name, stored(learner_.weights), &state_, moments);
  });
}

}  // namespace deepnet::tools
