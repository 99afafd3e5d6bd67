#pragma once

#include "tools/commands.hpp"
#include "tools/python/binding.hpp"

namespace deepnet::python {

/// One long call. It runs on a thread of its own without the GIL, while the calling thread waits in Python,
/// shows its messages, and stops it at an interrupt.
class Call final : public tools::Caller {
 public:
  Call() { tools::forget_warnings(); }
  void stop() { stopped_ = true; }

  const std::atomic<bool>& defer_interrupts() override {
    deferred_ = true;
    return stopped_;
  }
  void resume_interrupts() override { deferred_ = false; }
  void check_interrupt() const override {
    if (stopped_ && !deferred_) throw Abandoned{};
  }

 private:
  std::atomic<bool> stopped_{false};
  std::atomic<bool> deferred_{false};
};

/// The items of each keyword argument. An item is a word, in bytes since a path need not be UTF-8; a Model;
/// or a name with a scheme's function, or with a document of JSON.
using Keywords = std::map<std::string, std::vector<nb::object>>;

/// Refuses a keyword that is none of the settings. A list stands for its items with commas between them,
/// unless the setting takes several words.
tools::Flags flags_from(const Keywords& keywords, const tools::Settings& settings);

/// The JSON of an outcome, and its text.
using Reply = std::pair<std::string, std::string>;
/// That of an interrupted run is also a note, since its caller gets a KeyboardInterrupt in its place.
Reply reply_from(const tools::Outcome& outcome);

/// For the package's docstrings and stubs: each setting's flag, keyword, type, default, help and group.
using Described =
    std::vector<std::tuple<std::string, std::string, std::string, std::string, std::string, std::string>>;
Described describe(const tools::Settings& settings);

std::unique_ptr<tools::Command> find_command(const std::string& name);

}  // namespace deepnet::python
