#pragma once

// A model needs its parameters before it runs, so a scheme's function is first rehearsed for each sublayer,
// on made-up tokens. That shows which norms and parameters it uses, what it sets on f, and what it computes.

#include "tools/python/autograd/function_call.hpp"

namespace deepnet::python {

// Both need the GIL.

Script dry_run(const std::shared_ptr<const Function>& function, const Depth& depth, Place place);

/// A number that follows from what the function computes and sets. Throws a UsageError if one row's result
/// depends on the other rows, or if the same input does not always give the same result.
double checked_fingerprint(const Script& script);

}  // namespace deepnet::python
