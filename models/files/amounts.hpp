#pragma once

#include <string>

#include "engine/tensor.hpp"

namespace deepnet::detail {

/// Such as "12,345" and "1.5 GiB".
std::string with_commas(Index number);
std::string in_bytes(double bytes);

}  // namespace deepnet::detail
