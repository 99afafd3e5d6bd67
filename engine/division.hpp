#pragma once

// Whole-number division that rounds up, for counts that are not negative.

#include "engine/tensor.hpp"

namespace deepnet {

constexpr Index divided_up(Index count, Index by) { return (count + by - 1) / by; }
constexpr Index round_up(Index count, Index multiple) { return divided_up(count, multiple) * multiple; }

}  // namespace deepnet
