#pragma once

#include <functional>
#include <vector>

#include "engine/random.hpp"
#include "engine/tape.hpp"

namespace deepnet {

/// A function of some tensors, written with ops.
using CheckedFunction = std::function<Var<double>(const std::vector<Var<double>>&)>;

/// Compares backward with central differences, at standard normal inputs of the given shapes.
/// Returns the largest |difference| / max(1, |gradient|): about 1e-9 for a right gradient; NaN counts as ∞.
double gradient_error(const CheckedFunction& function, const std::vector<Shape>& inputs, Key key = Key(1));

}  // namespace deepnet
