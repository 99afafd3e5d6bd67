#include "tools/train/run.hpp"

#include "models/training/held_out_loss.hpp"
#include "tools/diagnose/blind_loss.hpp"
#include "tools/train/summarise.hpp"

namespace deepnet::tools {
namespace {

void add_scored(const Batch& batch, Sentences& targets) {
  for (Index pair = 0; pair < batch.size(); ++pair) {
    std::vector<Token> scored(batch.target[pair].begin() + (batch.verbatim ? 1 : 0),
                              batch.target[pair].end());
    std::erase(scored, kUnscored);
    targets.add(scored);
  }
}

/// The targets of the run's first updates, up to about a million tokens. They are taken at their full length,
/// as the validation's are.
Sentences targets_seen(const Setup& setup, Index updates) {
  Batch batch;
  Sentences targets;
  const DataConfig& data = setup.config.data;
  DataPosition position{.batch = data.text.used() ? 0 : data.toy.length_warmup};
  for (Index i = 0; i < updates * setup.config.update_freq && length(targets.tokens()) < 1'000'000; ++i) {
    batch.clear();
    setup.data->next(position, batch);
    add_scored(batch, targets);
  }
  return targets;
}

Baselines baselines_of(const Setup& setup, const Weights<float>& weights, Index updates) {
  const RunConfig& config = setup.config;
  const bool language_model = config.data.text.is_language_model();
  const bool has_decoder = config.model.decoder_layers > 0;
  // An encoder alone never sees the target's prefix, and for a language model the prefix is the task.
  const Conditioning given =
      has_decoder && !language_model ? Conditioning::position_and_prefix : Conditioning::position;
  const Sentences seen = targets_seen(setup, updates);
  const auto directions = static_cast<double>(setup.data->validation.size());
  Baselines mean{.unigram = 0, .blind = 0, .start = config.starting_loss};
  for (const ValidationSet& set : setup.data->validation) {
    Sentences held_out;
    add_scored(set.pairs, held_out);
    mean.unigram += blind_loss(seen, held_out, config.model.vocab_size, Conditioning::none) / directions;
    mean.blind += blind_loss(seen, held_out, config.model.vocab_size, given) / directions;
    if (language_model || set.pairs.size() < 2) continue;
    const Batch shuffled = with_shuffled_sources(set.pairs, !has_decoder);
    const double loss = held_out_loss(*setup.model, weights, shuffled, {.products = config.engine.products});
    mean.shuffled = mean.shuffled.value_or(0) + loss / directions;
  }
  return mean;
}

Evaluation validate(const Setup& setup, const Weights<float>& weights, const StageCallback& on_stage) {
  return evaluate(setup.stored(weights), setup.data->validation, Measure::loss_and_scores, on_stage);
}

/// Validates the final weights and their average with the kept ones, and keeps either if it is the best so
/// far.
FinalValidation validate_and_keep(const Setup& setup, const LoopResult& result, const Weights<float>& weights,
                                  const StageCallback& on_stage) {
  const RunConfig& config = setup.config;
  const Index step = result.state.step;
  FinalValidation validation{validate(setup, weights, on_stage)};
  const double merit = validation.last.mean().merit(config.valid_metric);
  const bool owns_snapshots = !config.no_snapshots && !RunFolder::is_replacing(config.save_dir);
  const std::optional<SnapshotList::Entry> earlier = owns_snapshots ? setup.folder->best() : std::nullopt;
  const bool is_new_best = owns_snapshots && !result.set_aside && setup.keep_if_best(weights, step, merit);
  on_stage("measuring what can be had without the sources", 0);
  validation.baselines = baselines_of(setup, weights, step);
  if (!owns_snapshots || !std::isfinite(validation.last.mean().loss)) return validation;

  if (earlier && !is_new_best && !(earlier->step == step && earlier->merit == merit)) {
    const TensorReader best(setup.folder->snapshots().path_of(RunFolder::kBest));
    validation.others[SnapshotKind::best] = validate(setup, weights_in<float>(best, *setup.model), on_stage);
  }
  const std::vector<Path> kept = setup.folder->newest_kept(config.average_last);
  if (kept.empty() || result.set_aside) return validation;
  const Weights<float> average = average_weights(kept, *setup.model);
  validation.others[SnapshotKind::average] = validate(setup, average, on_stage);
  const double average_merit = validation.others[SnapshotKind::average].mean().merit(config.valid_metric);
  setup.save({RunFolder::kAverage, step, average_merit}, average);
  setup.keep_if_best(average, step, average_merit);
  return validation;
}

/// So that `translate` knows whether the last weights of an interrupted run have fallen behind its best.
void compare_with_best(const Setup& setup, const Weights<float>& weights, const StageCallback& on_stage) {
  if (!setup.folder->best()) return;
  const Metric metric = setup.config.valid_metric;
  const Evaluation last =
      evaluate(setup.stored(weights), setup.data->validation, measure_for(metric), on_stage);
  setup.folder->snapshots().set_merit(RunFolder::kLast, last.mean().merit(metric));
}

}  // namespace

Summary run_training(Setup& setup, Cluster& cluster, const std::atomic<bool>& stop,
                     const StepCallback& on_step, const StageCallback& on_stage) {
  on_stage(setup.resumed ? "loading the snapshot" : "preparing the weights", 0);
  auto trainer = std::make_unique<Trainer>(setup, cluster, on_stage);
  try {
    while (trainer->can_step() && !stop) trainer->step(on_step);
  } catch (...) {
    if (cluster.size() == 1)
      save_after_failure(setup, *trainer);  // other ranks may be waiting within the step
    throw;
  }
  const LoopResult result = trainer->end();
  const Weights<float> weights = std::move(*trainer).take_weights();
  trainer.reset();  // so that decoding has the memory of its gradients and moments
  return conclude(setup, result, weights, on_stage);
}

Summary conclude(const Setup& setup, const LoopResult& result, const Weights<float>& weights,
                 const StageCallback& on_stage) {
  std::optional<FinalValidation> validation;
  if (!result.interrupted && !result.diverged_step)
    validation = validate_and_keep(setup, result, weights, on_stage);
  if (result.interrupted && !result.failed && !result.set_aside) compare_with_best(setup, weights, on_stage);
  on_stage("reading the logs", 0);
  Summary summary = summarise(setup, result, weights, validation);
  setup.folder->write_summary(to_json(summary));
  on_stage("", 0);
  return summary;
}

bool save_after_failure(const Setup& setup, Trainer& trainer) {
  try {
    conclude(setup, trainer.end(), trainer.weights(), ignore_stage);
    return true;
  } catch (const std::exception&) {
    return false;  // the first failure is the one to tell of
  }
}

}  // namespace deepnet::tools
