#pragma once

#include "models/scheme.hpp"
#include "tools/python/binding.hpp"

namespace deepnet::python {

/// The scheme keeps the function alive. Any thread may use it and let it go, with or without the GIL.
Scheme scheme_of_function(const std::string& name, const nb::callable& function);

}  // namespace deepnet::python
