#pragma once

#include <string>
#include <vector>

namespace deepnet {

/// "; did you mean NAME?" for the candidate that `wrong` misspells, or that other programs call so. Otherwise
/// nothing.
std::string suggestion(std::string_view wrong, const std::vector<std::string>& candidates,
                       std::string_view prefix = "");

}  // namespace deepnet
