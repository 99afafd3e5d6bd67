#pragma once

#include <atomic>

#include "tools/train/trainer.hpp"

namespace deepnet::tools {

/// A whole run, from its set-up to its summary, which is also in summary.json. Ends after the current update
/// once `stop` is set. In a cluster this is rank 0's part, and the other ranks follow().
Summary run_training(Setup& setup, Cluster& cluster, const std::atomic<bool>& stop,
                     const StepCallback& on_step = {}, const StageCallback& on_stage = ignore_stage);

/// What follows Trainer::end(): validates the `weights`, keeps the best, and writes the summary.
Summary conclude(const Setup& setup, const LoopResult& result, const Weights<float>& weights,
                 const StageCallback& on_stage);

/// After a step has thrown: saves the run as an interrupted one. False if that fails too.
bool save_after_failure(const Setup& setup, Trainer& trainer);

}  // namespace deepnet::tools
