#include "models/training/profile.hpp"

#include "engine/threads.hpp"

namespace deepnet {
namespace {

OpTime& time_of(std::string_view op, std::vector<OpTime>& times) {
  const auto found = std::ranges::find(times, op, &OpTime::op);
  return found != times.end() ? *found : times.emplace_back(OpTime{op});
}

void add_times(const OpClock& clock, double weight, std::vector<OpTime>& totals) {
  for (const OpTime& time : clock.times()) {
    OpTime& total = time_of(time.op, totals);
    total.forward += weight * time.forward;
    total.backward += weight * time.backward;
  }
}

}  // namespace

void OpClock::enter(const char* op, bool backward) {
  if (op_ != nullptr) {
    OpTime& time = time_of(op_, times_);
    (backward_ ? time.backward : time.forward) += since_.seconds();
  }
  op_ = op;
  backward_ = backward;
  since_ = {};
}

void StepProfile::start_step(Index shards) {
  if (!enabled_) return;
  outside_shards_.pause();
  // The first step is mostly page faults, so the profile starts again.
  if (++steps_ == 2) {
    shards_.clear();
    outside_shards_ = {};
  }
  shards_.resize(std::max(shards, length(shards_)));
}

std::vector<OpTime> StepProfile::mean() const {
  const double per_step = 1 / static_cast<double>(std::max<Index>(1, steps_ - 1));
  const auto workers = static_cast<double>(std::min<Index>(length(shards_), thread_count()));
  std::vector<OpTime> totals;
  add_times(outside_shards_, per_step, totals);
  for (const OpClock& shard : shards_) add_times(shard, per_step / workers, totals);
  return totals;
}

}  // namespace deepnet
