#pragma once

// Some of a ModelConfig is for one scheme alone: α and β for deepnorm, and the formulas for custom. A scheme
// of the user's own may read any of it.

#include "models/scheme.hpp"

namespace deepnet::detail {

/// The model under one scheme of several, without the options that are for the others.
ModelConfig under_scheme(ModelConfig model, const Scheme& scheme);

/// Throws a UsageError for a setting that is out of range, or that all of the schemes would ignore.
void validate_for(const ModelConfig& model, std::span<const Scheme> schemes);

}  // namespace deepnet::detail
