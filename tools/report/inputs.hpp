#pragma once

#include <functional>
#include <vector>

#include "tools/io/json.hpp"

namespace deepnet::tools {

/// What `demo` and `figures` call their depth laws.
inline constexpr const char* kLawsFile = "verify.json";

struct ReportInput {
  Path path;
  std::optional<std::string> json{};  ///< in place of a file's
};

/// What the page draws: `runs`, `sweeps`, `studies`, `probes`, `reaches` and `audits`. docs/commands.md lists
/// what an input may be.
Json gather_report(const std::vector<ReportInput>& inputs);

}  // namespace deepnet::tools
