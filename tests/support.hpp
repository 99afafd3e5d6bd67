#pragma once

// What the tests share, and the differences between Catch2 2 and 3.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <cmath>
#include <functional>
#include <vector>

#include "engine/random.hpp"

namespace deepnet::test {

template <Real T>
std::vector<T> normals(Index count, Index seed, double deviation = 1) {
  std::vector<T> values(count);
  Draws(Key(seed)).normal(View<T>(values.data(), {count}), deviation);
  return values;
}

template <typename Values>
auto copy_of(const Values& values) {
  return std::vector<std::remove_cvref_t<decltype(*values.begin())>>(values.begin(), values.end());
}

/// The largest |a − b| over the largest |b|, so it is relative at any scale. Unequal lengths, and a
/// number that is not finite and differs from its partner, count as infinite.
template <typename A, typename B>
double distance(const A& a, const B& b) {
  if (a.end() - a.begin() != b.end() - b.begin()) return HUGE_VAL;
  double worst = 0;
  double scale = 0;
  auto other = b.begin();
  for (const double x : a) {
    const double y = *other++;
    if (!std::isfinite(x) || !std::isfinite(y)) {
      if (x == y || (std::isnan(x) && std::isnan(y))) continue;
      return HUGE_VAL;
    }
    worst = std::max(worst, std::abs(x - y));
    scale = std::max(scale, std::abs(y));
  }
  return worst == 0 ? 0 : worst / scale;
}

/// The largest distance() between two lists' members, each on its own scale.
template <typename A, typename B>
double worst_distance(const std::vector<A>& a, const std::vector<B>& b) {
  double worst = a.size() == b.size() ? 0 : HUGE_VAL;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i)
    worst = std::max(worst, distance(a[i], b[i]));
  return worst;
}

inline bool near(double value, double expected, double tolerance) {
  return std::abs(value - expected) <= tolerance;
}

inline bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// The message of the Error that `action` throws; empty if it throws none.
inline std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace deepnet::test

/// Checks that a statement throws an Error whose message contains `part`.
#define CHECK_REFUSED(part, ...)                                               \
  do {                                                                         \
    const std::string message = deepnet::test::error_of([&] { __VA_ARGS__; }); \
    CAPTURE(message);                                                          \
    CHECK(deepnet::test::has(message, part));                                  \
  } while (false)
