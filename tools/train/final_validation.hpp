#pragma once

#include "tools/train/trainer.hpp"

namespace deepnet::tools {

/// What is measured when a run has come to its end.
struct FinalValidation {
  Evaluation last;
  double unigram_loss = 0;                ///< of a model that knows only how common each token is
  std::optional<double> shuffled_loss{};  ///< with each target given another pair's source
  std::map<Kept, Evaluation>
      others{};  ///< of the best and the average snapshots, if they differ from the last
};

/// The final weights, and the two baselines.
FinalValidation validate_last(const Setup& setup, const Ending& ending);

/// Saves the mean of the kept weights as average.safetensors. False if there are none to average.
bool save_average(const Setup& setup, const Ending& ending);

/// Whether best.safetensors holds other weights than the final ones.
bool has_earlier_best(const Setup& setup, const Ending& ending);

/// One of the run's snapshots.
Evaluation validate_snapshot(const Setup& setup, const char* name);

}  // namespace deepnet::tools
