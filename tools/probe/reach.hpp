#pragma once

// How far a trained model follows the ball in fresh games of cups.

#include "tools/config/settings.hpp"
#include "tools/io/json.hpp"
#include "tools/store/model_file.hpp"

namespace deepnet::tools {

struct ReachRequest {
  Index swaps = 100;
  Index games = 20;
  std::optional<Index> loops;
  Index seed = 1;

  Settings settings();
};

/// docs/commands.md has the fields.
Json measure_reach(const StoredModel& stored, const ReachRequest& request);

}  // namespace deepnet::tools
