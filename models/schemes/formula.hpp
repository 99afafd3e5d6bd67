#pragma once

#include "models/scheme.hpp"

namespace deepnet::detail {

/// The value of the formula given as setting `name`, at a layer (from 0). See CustomScheme for its variables.
/// A bad formula is a UsageError that gives its position.
double evaluate(const char* name, const std::string& formula, const Depth& depth, Index layer);

}  // namespace deepnet::detail
