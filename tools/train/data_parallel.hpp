#pragma once

#include "models/measure/recorder.hpp"
#include "tools/config/run_config.hpp"
#include "tools/train/cluster.hpp"

namespace deepnet::tools {

/// Rank 0's side of data-parallel training. It alone reads the data and writes the run folder; the other
/// ranks get all they need from it, and do as it says. On its own, it just calls the learner.
class DataParallel {
 public:
  /// Sends the config and the weights.
  DataParallel(Cluster& cluster, const RunConfig& config, Index recompute, Learner& learner);

  StepResult step(const Batch& batch, Index number, LayerRecorder<float>* recorder);
  StepResult trial(const Batch& batch, Index number);
  /// Gives each rank its part of the moments, which `fill` writes whole.
  void load_moments(Callback<std::span<Weights<float>>> fill);
  /// Lends `use` the whole moments.
  void with_moments(Callback<std::span<const Weights<float>>> use);
  /// Lets the other ranks end.
  void dismiss();

 private:
  Cluster& cluster_;
  Learner& learner_;
  std::vector<Token> message_;
};

/// The other ranks' side.
void follow(Cluster& cluster);

}  // namespace deepnet::tools
