#pragma once

#include "models/measure/depth_laws.hpp"
#include "tools/config/command.hpp"
#include "tools/sweep/cells.hpp"

namespace deepnet::tools {

inline constexpr std::array kPresetSchemes{"postnorm", "prenorm", "deepnorm", "prenorm-scaled"};

/// A fixed sweep, as `demo` and `figures` are: a few runs, the depth laws, and a page that shows them all.
struct Preset {
  Command::About about;
  const char* title;
  Index depth;
  Index updates;
  std::vector<Cell> (*cells)(const RunConfig& base);  ///< `base` has the depth, the updates and the seed
  /// What to print of the runs, above the laws.
  std::string (*text)(const std::vector<Cell>& cells, const std::vector<Summary>& summaries);
  LawStudy study;  ///< it is made of kPresetSchemes
};

std::unique_ptr<Command> preset_command(Preset preset);

}  // namespace deepnet::tools
