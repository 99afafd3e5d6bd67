#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>
#include <utility>

namespace deepnet {

/// Anything that deepnet refuses or fails to do. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A setting that makes no sense, whatever the files hold.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// Throws `Kind` with a formatted message.
template <typename Kind = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Kind(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws `Kind` with a formatted message unless `holds`.
template <typename Kind = Error, typename... Args>
void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
  if (!holds) [[unlikely]] {
    fail<Kind>(message, std::forward<Args>(args)...);
  }
}

/// Throws a UsageError that names the setting, unless low ≤ value ≤ high.
inline void require_within(const char* name, std::int64_t value, std::int64_t low,
                           std::int64_t high = 1'000'000'000) {
  require<UsageError>(value >= low && value <= high, "{} must be from {} to {}, not {}", name, low, high,
                      value);
}

}  // namespace deepnet
