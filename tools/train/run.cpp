#include "tools/train/run.hpp"

#include "models/training/held_out_loss.hpp"
#include "tools/evaluate/blind_loss.hpp"
#include "tools/train/summarise.hpp"

namespace deepnet::tools {
namespace {

/// The targets of the run's first updates, up to about a million tokens.
Sentences targets_seen(const Setup& setup, Index updates) {
  Batch batch;
  Sentences targets;
  DataPosition position;
  for (Index i = 0; i < updates * setup.config.update_freq && length(targets.tokens()) < 1'000'000; ++i) {
    batch.clear();
    setup.data->next(position, batch);
    for (Index pair = 0; pair < batch.size(); ++pair) targets.add(batch.target[pair]);
  }
  return targets;
}

Baselines baselines_of(const Setup& setup, const Ending& ending) {
  const RunConfig& config = setup.config;
  const bool language_model = config.data.text.is_language_model();
  const bool has_decoder = config.model.decoder_layers > 0;
  // An encoder alone never sees the target's prefix, and for a language model the prefix is the task.
  const Clues clues = has_decoder && !language_model ? Clues::position_and_prefix : Clues::position;
  const Sentences seen = targets_seen(setup, ending.state.step);
  const auto directions = static_cast<double>(setup.data->validation.size());
  Baselines mean{.unigram = 0, .blind = 0};
  for (const ValidationSet& set : setup.data->validation) {
    mean.unigram += blind_loss(seen, set.pairs.target, config.model.vocab_size, Clues::none) / directions;
    mean.blind += blind_loss(seen, set.pairs.target, config.model.vocab_size, clues) / directions;
    if (language_model || set.pairs.size() < 2) continue;
    const Batch shuffled = with_shuffled_sources(set.pairs, !has_decoder);
    const double loss =
        held_out_loss(*setup.model, ending.weights, shuffled, {.products = config.engine.products});
    mean.shuffled = mean.shuffled.value_or(0) + loss / directions;
  }
  return mean;
}

FinalValidation validate_last(const Setup& setup, const Ending& ending, const StageCallback& on_stage) {
  FinalValidation result{
      evaluate(setup.stored(ending.weights), setup.data->validation, Measure::loss_and_scores, on_stage)};
  on_stage("measuring what can be had without the sources", 0);
  result.baselines = baselines_of(setup, ending);
  return result;
}

/// False if there are no kept weights to average.
bool save_average(const Setup& setup, const Ending& ending) {
  const std::vector<Path> kept = setup.folder->newest_kept(setup.config.average_last);
  if (kept.empty() || ending.set_aside) return false;
  save_snapshot(*setup.folder / RunFolder::kAverage, setup.stored(average_weights(kept, *setup.model)));
  return true;
}

Evaluation validate_snapshot(const Setup& setup, const char* name, const StageCallback& on_stage) {
  const Weights<float> weights = weights_in<float>(TensorReader(*setup.folder / name), *setup.model);
  return evaluate(setup.stored(weights), setup.data->validation, Measure::loss_and_scores, on_stage);
}

FinalValidation validate_and_average(const Setup& setup, const Ending& ending,
                                     const StageCallback& on_stage) {
  FinalValidation validation = validate_last(setup, ending, on_stage);
  const bool owns_snapshots = !setup.config.no_snapshots && !RunFolder::is_replacing(setup.config.save_dir);
  if (!owns_snapshots || !std::isfinite(validation.last.mean().loss)) return validation;
  const bool best_is_earlier = ending.state.best_merit && ending.state.best_step != ending.state.step;
  if (best_is_earlier && std::filesystem::exists(*setup.folder / RunFolder::kBest))
    validation.others[Kept::best] = validate_snapshot(setup, RunFolder::kBest, on_stage);
  if (save_average(setup, ending))
    validation.others[Kept::average] = validate_snapshot(setup, RunFolder::kAverage, on_stage);
  return validation;
}

}  // namespace

Summary run_training(Setup& setup, Cluster& cluster, const std::atomic<bool>& stop,
                     const StepCallback& on_step, const StageCallback& on_stage) {
  on_stage(setup.resumed ? "loading the snapshot" : "preparing the weights", 0);
  auto trainer = std::make_unique<Trainer>(setup, cluster, on_stage);
  while (trainer->can_step() && !stop) trainer->step(on_step);
  return conclude(setup, std::move(trainer), on_stage);
}

Summary conclude(const Setup& setup, std::unique_ptr<Trainer> trainer, const StageCallback& on_stage) {
  const Ending ending = std::move(*trainer).end();
  trainer.reset();  // so that decoding has the memory of its gradients and moments
  std::optional<FinalValidation> validation;
  if (!ending.interrupted && !ending.diverged_step)
    validation = validate_and_average(setup, ending, on_stage);
  on_stage("reading the logs", 0);
  Summary summary = summarise(setup, ending, validation);
  write_file(*setup.folder / kSummaryFile, to_text(to_json(summary), 2) + "\n");
  on_stage("", 0);
  return summary;
}

}  // namespace deepnet::tools
