#include "tools/train/trainer.hpp"

namespace deepnet::tools {
namespace {

bool is_multiple(Index step, Index interval) { return interval > 0 && step % interval == 0; }

ModelUpdate<float> model_update_of(const Setup& setup, const Weights<float>& weights) {
  const Products products = setup.config.engine.products;
  // So short that a pass costs little more than reading the weights.
  const Batch input = setup.data->excerpt(1, 6);
  if (setup.resumed) return {*setup.model, input, setup.state.initial_output, products};
  return {*setup.model, input, weights, products};
}

}  // namespace

Trainer::Trainer(Setup& setup, Cluster& cluster, StageCallback on_stage)
    : config_(setup.config),
      data_(*setup.data),
      folder_(*setup.folder),
      state_(setup.state),
      setup_(setup),
      on_stage_(std::move(on_stage)),
      learner_(*setup.model, setup.starting_weights(), config_.training_options(setup.memory.recompute),
               cluster),
      data_parallel_(cluster, config_, setup.memory.recompute, learner_),
      recorder_(*setup.model),
      model_update_(model_update_of(setup, learner_.weights())) {
  state_.initial_output = model_update_.initial_output();
  if (config_.profile) learner_.profile().enable();
  const bool resuming = setup.resumed.has_value();
  const RunConfig before = resuming ? setup.resumed->config : config_;
  if (resuming) {
    data_parallel_.load_moments(
        [&](std::span<Weights<float>> moments) { setup.resumed->read_moments(moments); });
    setup.resumed.reset();
    last_step_ = state_.step;
  }

  if (!resuming) {
    setup.config.starting_loss.reset();
    if (config_.is_fine_tuning()) setup.config.starting_loss = evaluate_for_metric(weights()).mean().loss;
  }

  // All is loaded, so the disk may change.
  setup.claim_folder();
  if (resuming) {
    protect_earlier_weights(before);
    folder_.rewind(state_.step);
    folder_.record_config(config_.toml());
  } else {
    folder_.start_afresh(config_.toml());
  }
  if (const MetricsDigest earlier = digest_metrics(folder_.path()); earlier.rows > 0) {
    earlier_seconds_ = earlier.last.back().elapsed;
    first_loss_ = earlier.first.front().nll;
  }
  timed_out_ = is_out_of_time();
  if (state_.step > 0 && !is_finished()) folder_.unlog_last_update(before, state_.step);
  log_.emplace(folder_.path(), config_, *setup.model, state_.step);
}

void Trainer::protect_earlier_weights(const RunConfig& before) {
  const std::optional<SnapshotList::Entry> best = folder_.best();
  const bool is_known = best && best->merit;
  if (best && !is_known) {
    SnapshotList own = folder_.snapshots();
    const Weights<float> weights =
        weights_in<float>(TensorReader(own.path_of(RunFolder::kBest)), *setup_.model);
    own.set_merit(RunFolder::kBest, evaluate_for_metric(weights).mean().merit(config_.valid_metric));
  }
  // A run that only goes on as it was will meet the validations of an unbroken one.
  if (!is_known || !describe_changes(before, config_, Persistence::adjustable).empty()) keep_if_best();
}

void Trainer::keep_if_best() {
  latest_merit_ = evaluate_for_metric(weights()).mean().merit(config_.valid_metric);
  setup_.keep_if_best(weights(), state_.step, *latest_merit_);
}

Evaluation Trainer::evaluate_for_metric(const Weights<float>& weights) const {
  Evaluation evaluation =
      evaluate(setup_.stored(weights), data_.validation, measure_for(config_.valid_metric), on_stage_);
  on_stage_("", 0);
  return evaluation;
}

bool Trainer::has_lost_patience() const {
  return config_.patience > 0 && state_.stale_validations >= config_.patience;
}

bool Trainer::is_out_of_time() const {
  return config_.max_minutes > 0 && seconds() >= 60 * config_.max_minutes;
}

bool Trainer::is_finished() const {
  return state_.step >= config_.max_update || has_lost_patience() || timed_out_;
}

bool Trainer::may_end_next() const {
  const Index step = state_.step + 1;
  const bool last_chance = config_.validates_at(step) && state_.stale_validations + 1 == config_.patience;
  return step == config_.max_update || last_chance || timed_out_;
}

void Trainer::step(const StepCallback& on_step) {
  try {
    advance(on_step);
  } catch (...) {
    failed_ = true;
    throw;
  }
}

void Trainer::advance(const StepCallback& on_step) {
  if (!std::exchange(started_, true)) on_stage_("the first update", 0);
  timed_out_ = is_out_of_time();
  StepRecord record = train_step(may_end_next());
  on_stage_("", 0);

  if (!record.result.finite) {
    diverged_step_ = record.step;
  } else if (config_.validates_at(record.step)) {
    validate(record);
  } else if (is_finished()) {
    log_final_loss(record);
  }
  record.elapsed = seconds();
  log_->write_step(record);
  unlogged_.reset();
  if (on_step) on_step(record);
  if (!config_.no_snapshots && !diverged_step_) save_what_is_due();
}

void Trainer::save_what_is_due() {
  const bool is_due = is_multiple(state_.step, config_.save_interval);
  const bool validated = config_.validates_at(state_.step);
  if (!validated && !is_due) return;
  on_stage_("saving", 0);
  if (validated) keep_validated_weights();
  if (is_due && health() == Health::good) save_last();
  on_stage_("", 0);
}

Weights<float>& Trainer::weights_to_change() {
  saved_step_ = -1;
  latest_merit_.reset();
  return learner_.weights();
}

void Trainer::mend_logs() {
  const Index logged = state_.step - (unlogged_ ? 1 : 0);
  folder_.truncate_logs(logged, logged);
  if (unlogged_) {
    unlogged_->elapsed = seconds();
    log_->write_step(*unlogged_);
  }
  unlogged_.reset();
}

LoopResult Trainer::end() {
  on_stage_("saving", 0);
  if (failed_) mend_logs();
  const bool set_aside = save_at_end(diverged_step_.has_value());
  data_parallel_.dismiss();
  return {.state = state_,
          .interrupted = failed_ || (!diverged_step_ && !is_finished()),
          .failed = failed_,
          .stopped_early = has_lost_patience(),
          .diverged_step = diverged_step_,

          .last_step = config_.no_snapshots ? std::nullopt : last_step_,
          .set_aside = set_aside,
          .seconds = seconds(),
          .profile = learner_.profile().mean()};
}

DataPosition Trainer::read_batch(DataPosition position) {
  batch_.clear();
  for (Index i = 0; i < config_.update_freq; ++i) data_.next(position, batch_);
  return position;
}

StepRecord Trainer::train_step(bool may_be_last) {
  const Stopwatch watch;
  learner_.profile().charge("data");
  const Index step = state_.step + 1;
  const DataPosition position = read_batch(state_.position);

  const bool logged = may_be_last || config_.logs_layers_at(step);
  StepRecord record{step, data_parallel_.step(batch_, step, logged ? &recorder_ : nullptr),
                    state_.position.epoch};
  record.held_out = data_.held_out;
  // A failed step changes nothing, so it can be run again to see where it went wrong.
  if (!record.result.finite && !logged) data_parallel_.step(batch_, step, &recorder_);
  if (record.result.finite) {
    if (step == 1) first_loss_ = record.result.nll();
    state_.step = step;
    state_.position = position;
    record.seconds = watch.seconds();
    unlogged_ = record;
  }
  if (logged || !record.result.finite) {
    record.layers = &recorder_.statistics();
    log_->write_layers(step, *record.layers);
  }
  if (record.result.finite && (may_be_last || config_.measures_model_update_at(step)))
    record.model_update = model_update_.measure(learner_.weights());
  learner_.profile().charge(nullptr);
  record.seconds = watch.seconds();
  return record;
}

void Trainer::validate(StepRecord& record) {
  validation_ = evaluate_for_metric(weights());
  record.validation = &validation_;
  const double merit = validation_.mean().merit(config_.valid_metric);
  latest_merit_ = merit;
  ++state_.stale_validations;
  if (std::isfinite(merit) && (!state_.best_merit || merit > *state_.best_merit)) {
    state_.best_merit = merit;
    state_.best_step = state_.step;
    state_.stale_validations = 0;
  }
}

/// It has no say in the patience, since a longer run would not validate here.
void Trainer::log_final_loss(StepRecord& record) {
  validation_ = evaluate(stored(), data_.validation, Measure::loss, on_stage_);
  on_stage_("", 0);
  record.validation = &validation_;
}

Trainer::Health Trainer::health() {
  if (failed_) {  // the next update may be the very thing that cannot be made
    const std::span<const float> all(weights().data(), weights().layout()->buffer_size());
    return std::ranges::all_of(all, [](float weight) { return std::isfinite(weight); }) ? Health::good
                                                                                        : Health::not_finite;
  }
  read_batch(state_.position);
  const StepResult next = data_parallel_.trial(batch_, state_.step + 1);
  if (!next.finite) return Health::not_finite;
  // A few updates before a NaN, the loss is already huge, and no lower rate brings such weights back.
  const double limit = 2 * std::max(std::log(static_cast<double>(config_.model.vocab_size)), first_loss_);
  if (next.nll() <= limit) return Health::good;
  const double held_out = evaluate(stored(), data_.validation, Measure::loss).mean().loss;
  return held_out <= limit ? Health::good : Health::exploded;  // one small batch may just be hard
}

void Trainer::keep_validated_weights() {
  if (!std::isfinite(validation_.mean().loss)) return;
  if (RunFolder::is_replacing(folder_.path())) {  // two runs' snapshots never mix
    if (health() != Health::good) return;
    save_last();
  }
  setup_.keep_if_best(weights(), state_.step, latest_merit_.value());
  if (config_.average_last == 0) return;
  setup_.save({RunFolder::kept_name(state_.step), state_.step, latest_merit_}, weights());
  folder_.prune_kept(config_.average_last, last_step_.value_or(-1));
}

bool Trainer::save_at_end(bool diverged) {
  if (config_.no_snapshots) {
    folder_.finish_without_snapshot();
    return false;
  }
  if (saved_step_ == state_.step || (failed_ && state_.step == 0)) return false;
  const Health now = diverged ? Health::not_finite : health();
  const bool set_aside = now == Health::not_finite || (now == Health::exploded && folder_.holds_snapshot());
  if (set_aside) {
    save_with_state(RunFolder::kDiverged);
  } else {
    save_last();
  }
  return set_aside;
}

void Trainer::save_last() {
  if (saved_step_ == state_.step) return;
  save_with_state(RunFolder::kLast);
  folder_.saved_last(config_.average_last);
  last_step_ = saved_step_ = state_.step;
}

void Trainer::save_with_state(const char* name) {
  log_->sync();  // first, so that no snapshot is ahead of its logs
  data_parallel_.with_moments([&](std::span<const Weights<float>> moments) {
    setup_.save({name, state_.step, latest_merit_}, weights(), &state_, moments);
  });
}

}  // namespace deepnet::tools
