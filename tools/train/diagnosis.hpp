#pragma once

#include "tools/train/evidence.hpp"

namespace deepnet::tools {

/// The verdict and, for a failure, its causes and a command to try. docs/reference/diagnosis.md has the
/// rules, and how they are tested: run `tools/dev diagnosis` after changing a threshold.
Diagnosis diagnose(const Evidence& run);

/// Adds to a failure's diagnosis each cause that the logs show, and the evidence for it.
void find_causes(const Evidence& run, Diagnosis& found);
/// Puts back the settings under which hardly any model learns, and returns them as they were, as "dropout
/// 0.9".
std::vector<std::string> reset_harmful_settings(RunConfig& config);

/// Adds what to change, in words and, if a change of settings may help, as a command.
void advise(const Evidence& run, Diagnosis& found);

}  // namespace deepnet::tools
