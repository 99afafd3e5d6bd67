#pragma once

// The parts of `train`, for a caller that makes the updates one at a time.

#include "tools/config/command.hpp"
#include "tools/train/setup.hpp"
#include "tools/train/summary.hpp"

namespace deepnet::tools {

/// Later sources override earlier ones: the model in --weights, the run being resumed, --config, the flags.
RunConfig gather_config(const Flags& flags);

/// Says what is about to be trained.
void announce(const Setup& setup);

Outcome outcome_of(const Summary& summary);

/// Says what was read, and warns of what would make a run's scores mislead.
void announce_data(const RunConfig& config, const Dataset& data);

}  // namespace deepnet::tools
