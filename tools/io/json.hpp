#pragma once

#include <limits>

#include "models/files/json.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

/// The value, or null.
template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// The number at `key`; NaN if it is null or missing.
inline double number_at(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_number() ? found->get<double>()
                                                     : std::numeric_limits<double>::quiet_NaN();
}

/// Refuses what a later release wrote.
inline void require_version(Index found, Index supported, const std::string& origin) {
  require(found >= 1 && found <= supported,
          "{} has format version {}, and this release reads versions 1 to {}", origin, found, supported);
}

}  // namespace deepnet::tools
