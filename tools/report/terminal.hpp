#pragma once

// What the commands print, made from the JSON that they print with --json.

#include "tools/io/json.hpp"

namespace deepnet::tools {

std::string model_text(const Json& model);
std::string summary_text(const Json& summary);

/// Of a deep stack only some layers are shown, unless `all`.
std::string probe_text(const Json& probe, bool all);
std::string probe_csv(const Json& probe);

std::string laws_text(const Json& study);
/// Only the laws that a theory speaks of.
std::string predictions_text(const Json& study);

std::string sweep_text(const Json& sweep);

}  // namespace deepnet::tools
