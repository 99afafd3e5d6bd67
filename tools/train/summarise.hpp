#pragma once

#include "tools/train/trainer.hpp"

namespace deepnet::tools {

/// What is measured when a run has come to its end.
struct FinalValidation {
  Evaluation last;
  Baselines baselines{};
  std::map<SnapshotKind, Evaluation>
      others{};  ///< of the best and the average snapshots, if they differ from the last
};

/// Gathers the results of a run that has ended, picks the snapshot to use, and diagnoses the run from its
/// logs. It writes no file. A run that diverged or was interrupted has no `validation`.
Summary summarise(const Setup& setup, const LoopResult& result, const Weights<float>& weights,
                  const std::optional<FinalValidation>& validation);

}  // namespace deepnet::tools
