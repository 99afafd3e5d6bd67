#pragma once

#include "tools/train/final_validation.hpp"

namespace deepnet::tools {

/// Gathers the figures of a run that has ended, picks the snapshot to use, and diagnoses the run from its
/// logs. It runs no model and writes no file. A run that diverged or was interrupted has no `validation`.
Summary summarise(const Setup& setup, const Ending& ending, const std::optional<FinalValidation>& validation);

}  // namespace deepnet::tools
