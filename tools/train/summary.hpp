#pragma once

#include "tools/io/json.hpp"
#include "tools/train/learner.hpp"
#include "tools/train/setup.hpp"

namespace deepnet::tools {

inline constexpr Index kSummaryVersion = 1;

/// How the training loop ended.
struct Ending {
  bool interrupted = false;
  bool stopped_early = false;
  std::optional<Index> diverged_step;
  std::optional<Place> first_bad_layer;
  std::optional<Index> last_step;  ///< the update that last.safetensors holds, if this run has one
  bool set_aside = false;          ///< the final weights were unhealthy, and went to diverged.safetensors
  double seconds = 0;
};

/// Judges a run that has ended: validates it, averages its kept weights, picks the snapshot to use, and
/// diagnoses it.
Json summarise(const Setup& setup, const Learner& learner, const Ending& ending);

/// The scheme, the sizes, the constants and the parameter count.
Json describe_model(const Transformer& model);

}  // namespace deepnet::tools
