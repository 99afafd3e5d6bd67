#pragma once

// What the commands print without --json.

#include "tools/studies/probe.hpp"
#include "tools/studies/sweep_table.hpp"
#include "tools/studies/verify.hpp"

namespace deepnet::tools {

std::string constants_text(Stack stack, const StackPlan& plan);
std::string model_text(const ModelDescription& model);
std::string summary_text(const Summary& summary);

/// Of a deep stack only some layers are shown, unless `all`.
std::string probe_text(const ProbeReport& report, bool all);
std::string probe_csv(const ProbeResult& result);

std::string laws_text(const DepthLaws& result);
/// Only the laws that a theory speaks of.
std::string predictions_text(const DepthLaws& result);

std::string sweep_text(const SweepTable& sweep);

/// For a heading: the verdict, unless "trained" would be taken for success. The run must have a diagnosis.
std::string verdict_text(const Summary& summary);

}  // namespace deepnet::tools
