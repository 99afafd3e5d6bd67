#pragma once

// The defaults of `train` on text, which follow the size of the corpus. docs/training.md has the
// table.

#include "tools/config/run_config.hpp"

namespace deepnet::tools {

/// Notes in `left_to_corpus` the settings that were not `given`, and gives them values that agree with the
/// others until the corpus has been read.
void leave_to_corpus(RunConfig& config, const std::function<bool(const std::string&)>& given);

/// Chooses those settings.
void choose_for_corpus(RunConfig& config, const CorpusSize& corpus);

/// What a run of this model and these batches would get by default.
Index suited_updates(const RunConfig& config, const CorpusSize& corpus);
Index suited_warmup(Index updates);
double suited_rate(const RunConfig& config);
double suited_dropout(const CorpusSize& corpus);

}  // namespace deepnet::tools
