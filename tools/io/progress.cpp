#include "tools/io/progress.hpp"

#include <cmath>

#include "tools/io/text.hpp"

namespace deepnet::tools {

Progress::Progress(const Caller& caller) : caller_(caller), terminal_(listener().can_redraw()) {
  if (!caller.shows_stages()) ticker_ = std::thread([this] { tick(); });
}

Progress::~Progress() {
  {
    const std::lock_guard lock(mutex_);
    ended_ = true;
  }
  ending_.notify_one();
  if (ticker_.joinable()) ticker_.join();
  clear();
}

bool Progress::due() const {
  const std::lock_guard lock(mutex_);
  return since_shown_.seconds() >= (terminal_ ? 0.2 : 5);
}

void Progress::show(const std::string& line) {
  const std::lock_guard lock(mutex_);
  since_shown_ = {};
  if (!terminal_) return note(line);
  listener().redraw(line);
  drawn_ = true;
}

void Progress::stage(std::string_view name, double done) {
  caller_.check_interrupt();
  caller_.show_stage(name, done);
  const std::lock_guard lock(mutex_);
  if (name != stage_) since_stage_ = {};
  if (name.empty() && !stage_.empty()) clear();
  stage_ = name;
  done_ = done;
  seconds_when_done_ = since_stage_.seconds();
}

void Progress::tick() {
  std::unique_lock lock(mutex_);
  while (!ending_.wait_for(lock, std::chrono::milliseconds(200), [&] { return ended_; })) {
    const double seconds = since_stage_.seconds();
    if (stage_.empty() || seconds < (terminal_ ? 0.5 : 5) || !due()) continue;
    if (done_ > 0) {
      const double left = std::max(0.0, seconds_when_done_ / done_ - seconds);
      show(fmt::format("{}: {:.0f}%, {} left", stage_, 100 * done_, as_duration(left)));
    } else {
      show(fmt::format("{}: {} so far", stage_, as_duration(seconds)));
    }
  }
}

void Progress::note(const std::string& line) {
  const std::lock_guard lock(mutex_);
  clear();
  tools::note(line);
}

void Progress::clear() {
  if (drawn_) listener().redraw("");
  drawn_ = false;
}

std::string as_duration(double seconds) {
  const Index whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{} s", whole);
  return whole < 3600 ? fmt::format("{} min {:02} s", whole / 60, whole % 60)
                      : fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace deepnet::tools
