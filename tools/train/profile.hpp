#pragma once

#include <chrono>
#include <vector>

#include "engine/tape.hpp"

namespace deepnet::tools {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// One thread's time, by op. An op is charged until the next one starts.
class Profile final : public Tracer {
 public:
  struct Row {
    std::string_view op;
    std::array<double, 2> seconds{};  ///< forward, backward
  };

  void enter(const char* op, bool backward) override;
  void pause() { enter(nullptr, false); }
  /// Adds `weight` times another profile.
  void merge(const Profile& other, double weight);
  const std::vector<Row>& rows() const { return rows_; }

 private:
  Row& row(std::string_view op);

  std::vector<Row> rows_;
  const char* op_ = nullptr;
  bool backward_ = false;
  Stopwatch since_;
};

}  // namespace deepnet::tools
