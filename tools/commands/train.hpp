#pragma once

// The parts of `train`, for a caller that makes the updates one at a time.

#include "tools/commands/command.hpp"
#include "tools/train/setup.hpp"

namespace deepnet::tools {

/// Later sources override earlier ones: the model in --weights, the run being resumed, --config, the flags.
RunConfig gather_config(const Flags& flags);

/// Says what is about to be trained.
void announce(const Setup& setup);

Outcome outcome_of(const Summary& summary);

}  // namespace deepnet::tools
