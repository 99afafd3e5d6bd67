#pragma once

#include "models/files/json.hpp"
#include "models/transformer/config_fields.hpp"

namespace deepnet {

/// A field of a ModelConfig, as files and results hold it.
template <typename Value>
Json field_json(const Value& value) {
  if constexpr (std::is_enum_v<Value>) {
    return word_for(value);
  } else {
    return value;
  }
}
template <typename Number>
Json field_json(const std::optional<Number>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace deepnet
