#pragma once

#include <vector>

#include "engine/stopwatch.hpp"
#include "engine/tape.hpp"

namespace deepnet {

struct OpTime {
  std::string_view op;
  double forward = 0;  ///< seconds
  double backward = 0;
};

/// One thread's time, by op. An op is charged until the next one starts.
class OpClock final : public Tracer {
 public:
  void enter(const char* op, bool backward) override;
  void pause() { enter(nullptr, false); }
  const std::vector<OpTime>& times() const { return times_; }

 private:
  std::vector<OpTime> times_;
  const char* op_ = nullptr;
  bool backward_ = false;
  Stopwatch since_;
};

/// Where the time of a training step goes. It does nothing until it is enabled.
class StepProfile {
 public:
  void enable() { enabled_ = true; }

  void start_step(Index shards);
  /// For a shard's tape; null unless enabled.
  OpClock* clock(Index shard) { return enabled_ ? &shards_[shard] : nullptr; }
  /// Charges what the calling thread does next to `part`; nullptr to nothing.
  void charge(const char* part) {
    if (enabled_) outside_shards_.enter(part, false);
  }

  /// The mean time of a step, by op, as one thread would see it.
  std::vector<OpTime> mean() const;

 private:
  bool enabled_ = false;
  Index steps_ = 0;
  std::vector<OpClock> shards_;
  OpClock outside_shards_;
};

}  // namespace deepnet
