#pragma once

#include "models/files/json.hpp"
#include "tools/io/files.hpp"

namespace deepnet::tools {

Json read_json(const Path& path);

/// The value, or null.
template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// The number at `key`; NaN if it is null or missing.
double number_at(const Json& object, const char* key);

/// Refuses what a later release wrote.
void require_version(Index found, Index supported, const std::string& origin);

}  // namespace deepnet::tools
