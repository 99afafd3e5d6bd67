#pragma once

#include "tools/config/run_config.hpp"
#include "tools/io/run_logs.hpp"

namespace deepnet::tools {

/// What a diagnosis rests on.
struct Evidence {
  const RunConfig& config;
  std::vector<Json> metrics;
  LayerLog layers;
  std::optional<Index> diverged_step{};
  std::optional<Place> non_finite_layer{};
  double loss = 0;                        ///< on validation
  double unigram_loss = 0;                ///< of a model that knows only how common each token is
  std::optional<double> shuffled_loss{};  ///< with each target given another pair's source
};

/// An object with `verdict` (trained, stalled, ignores_source or diverged), `updates`, `first_bad_step`,
/// `first_bad_layer`, `evidence` and `advice`.
Json diagnose(const Evidence& evidence);

}  // namespace deepnet::tools
