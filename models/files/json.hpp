#pragma once

#include <nlohmann/json.hpp>

#include "engine/tensor.hpp"

namespace deepnet {

using Json = nlohmann::json;

inline constexpr int kMaxNesting = 32;

/// Parses `text`, which came from `origin`. Refuses nesting past kMaxNesting before it builds anything.
Json parse_json(std::string_view text, const std::string& origin);

/// Returns read(), which takes fields out of JSON from `origin`. A missing or mistyped one is an Error that
/// names it.
template <typename Read>
auto reading_fields(const std::string& origin, Read read) {
  try {
    return read();
  } catch (const Json::exception&) {
    fail("{} lacks a field, or has one of the wrong type", origin);
  }
}

/// Whether a terminal would obey the letter and not show it: a control, a separator of lines, or one that
/// reorders the text after it.
constexpr bool is_control(char32_t c) {
  return c < ' ' || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/// NaN and infinity become null, and bytes that are not UTF-8 become U+FFFD.
std::string to_text(const Json& json, int indent = -1);

}  // namespace deepnet
