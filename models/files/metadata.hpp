#pragma once

#include <map>
#include <string>

namespace deepnet {

/// The strings that a safetensors file holds beside its tensors.
using Metadata = std::map<std::string, std::string>;

}  // namespace deepnet
