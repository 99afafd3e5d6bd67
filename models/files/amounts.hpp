#pragma once

#include "engine/tensor.hpp"

namespace deepnet {

/// Such as "12,345".
inline std::string with_commas(Index number) {
  std::string digits = std::to_string(number);
  for (Index at = length(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, 1, ',');
  return digits;
}

/// Such as "1.5 GiB".
inline std::string in_bytes(double bytes) {
  if (bytes < 0x1p30) return fmt::format("{:.0f} MiB", bytes / 0x1p20);
  return bytes < 0x1p40 ? fmt::format("{:.1f} GiB", bytes / 0x1p30)
                        : fmt::format("{:.1f} TiB", bytes / 0x1p40);
}

}  // namespace deepnet
