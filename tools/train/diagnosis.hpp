#pragma once

#include "tools/io/run_logs.hpp"
#include "tools/store/summary.hpp"

namespace deepnet::tools {

/// What a diagnosis rests on.
struct Evidence {
  const RunConfig& config;
  MetricsDigest metrics;
  LayerLog layers;
  std::optional<Index> diverged_step{};
  std::optional<Place> non_finite_layer{};
  double loss = 0;                        ///< on validation
  double unigram_loss = 0;                ///< of a model that knows only how common each token is
  std::optional<double> shuffled_loss{};  ///< with each target given another pair's source
};

/// The steps of layers.csv that a diagnosis looks at: the ends, and the first to show each kind of trouble.
LayerLog read_telling_steps(const Path& folder);

Diagnosis diagnose(const Evidence& evidence);

}  // namespace deepnet::tools
