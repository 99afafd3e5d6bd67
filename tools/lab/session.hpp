#pragma once

// The lab's front: it answers a worker's requests with the program's own commands.

#include "tools/config/command.hpp"
#include "tools/train/trainer.hpp"

namespace deepnet::lab {

class Session final : private tools::Caller, private tools::Listener {
 public:
  /// `on_event` is given {"warning"} and {"stage", "done"} while a request is at work.
  explicit Session(std::function<void(const Json&)> on_event);

  /// A request is {"do": ..., "flags": {...}}, and its answer {"result": ...} or {"error": "..."}. "do" is:
  ///   probe, verify, plane, schemes   the command's JSON
  ///   describe                        the settings of those and of train, and the measurements
  ///   start, step, finish             the parts of train; a step gives null once the run has ended
  ///   translate                       the present weights' outputs for some "lines"
  ///   reach                           that command's JSON, for the present weights
  Json answer(const std::string& request);

 private:
  Json carry_out(const Json& request);
  Json start(const Json& flags);
  Json step();
  Json finish();
  Json reach(const Json& flags) const;
  Json translate(const std::vector<std::string>& lines) const;

  const std::atomic<bool>& defer_interrupts() override { return never_; }
  void resume_interrupts() override {}
  bool shows_stages() const override { return true; }
  void show_stage(std::string_view name, double done) const override {
    on_event_({{"stage", name}, {"done", done}});
  }
  void note(const std::string& /*line*/) override {}
  void warn(const std::string& message) override { on_event_({{"warning", message}}); }

  std::function<void(const Json&)> on_event_;
  std::atomic<bool> never_{false};  // a run is stopped by ending its worker
  tools::Cluster alone_;
  std::unique_ptr<tools::Setup> setup_;
  std::unique_ptr<tools::Trainer> trainer_;
};

}  // namespace deepnet::lab
