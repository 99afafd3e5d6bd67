#include "tools/train/run.hpp"

#include "models/training/held_out_loss.hpp"
#include "tools/train/summarise.hpp"

namespace deepnet::tools {
namespace {

/// The final weights, and the two baselines.
FinalValidation validate_last(const Setup& setup, const Ending& ending, const StageCallback& on_stage) {
  const RunConfig& config = setup.config;
  const std::vector<ValidationSet>& sets = setup.data->validation;
  FinalValidation result{evaluate(setup.stored(ending.weights), sets, Measure::loss_and_scores, on_stage)};
  on_stage("validating with the sources shuffled", 0);
  const auto directions = static_cast<double>(sets.size());
  for (const ValidationSet& set : sets) {
    result.unigram_loss += unigram_entropy(set.pairs) / directions;
    if (config.data.text.is_language_model() || set.pairs.size() < 2) continue;
    const Batch shuffled = with_shuffled_sources(set.pairs, config.model.decoder_layers == 0);
    const double loss =
        held_out_loss(*setup.model, ending.weights, shuffled, {.products = config.engine.products});
    result.shuffled_loss = result.shuffled_loss.value_or(0) + loss / directions;
  }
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
  // The trainer ends here, so that decoding has the memory of its gradients and moments.
  const Ending ending = Trainer(setup, cluster, on_stage).run(stop, on_step);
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
