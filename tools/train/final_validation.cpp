#include "tools/train/final_validation.hpp"

#include "models/training/held_out_loss.hpp"

namespace deepnet::tools {

FinalValidation validate_last(const Setup& setup, const Ending& ending) {
  const RunConfig& config = setup.config;
  const std::vector<ValidationSet>& sets = setup.data->validation;
  FinalValidation result{evaluate(setup.stored(ending.weights), sets, Measure::loss_and_scores)};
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

bool save_average(const Setup& setup, const Ending& ending) {
  const std::vector<Path> kept = setup.folder->newest_kept(setup.config.average_last);
  if (kept.empty() || ending.set_aside) return false;
  save_snapshot(*setup.folder / RunFolder::kAverage, setup.stored(average_weights(kept, *setup.model)));
  return true;
}

bool has_earlier_best(const Setup& setup, const Ending& ending) {
  const TrainingState& state = ending.state;
  return state.best_merit && state.best_step != state.step &&
         std::filesystem::exists(*setup.folder / RunFolder::kBest);
}

Evaluation validate_snapshot(const Setup& setup, const char* name) {
  const Weights<float> weights = weights_in<float>(TensorReader(*setup.folder / name), *setup.model);
  return evaluate(setup.stored(weights), setup.data->validation, Measure::loss_and_scores);
}

}  // namespace deepnet::tools
