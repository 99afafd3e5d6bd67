#pragma once

#include <functional>
#include <vector>

#include "engine/random.hpp"
#include "engine/tape.hpp"

namespace deepnet {

/// A function of some tensors, written with ops.
using CheckedFunction = std::function<Var<double>(const std::vector<Var<double>>&)>;

/// Compares backward with central differences, at standard normal inputs of the given shapes.
/// Returns the largest relative error of any element, however small that element is, not counting what the
/// differences' own rounding explains. So a right gradient gives 0 or nearly, a missing one 1, and NaN ∞.
double gradient_error(const CheckedFunction& function, const std::vector<Shape>& inputs, Key key = Key(1));

}  // namespace deepnet
