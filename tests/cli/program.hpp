#pragma once

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/scratch.hpp"
#include "tools/io/json.hpp"

namespace deepnet::test {

using tools::Json;

/// A model that takes no time.
inline const std::string kSmall = " --encoder-layers 2 --decoder-layers 2 --dim 16 --ffn-dim 16 ";

struct Outcome {
  int status = 0;
  std::string out, err;

  Json json() const { return Json::parse(out); }
  /// Whether it failed with this status, and with a last line that holds `cause`.
  bool refused(int expected, std::string_view cause) const {
    const std::size_t start = err.rfind("deepnet: ");
    const bool matches = status == expected && start != std::string::npos && has(err.substr(start), cause) &&
                         err.find('\n', start) == err.size() - 1;
    if (!matches) UNSCOPED_INFO(status << ": " << err);
    return matches;
  }
};

/// Runs the program in a folder of its own, as a shell would.
class Terminal : public Scratch {
 public:
  pid_t start(const std::string& arguments, const std::string& input = "", const std::string& before = "",
              const std::string& launcher = "") const {
    write("stdin", input);
    const std::string script = fmt::format("cd '{}'; {} exec {} '{}' <stdin >stdout 2>stderr {}", *this / "",
                                           before, launcher, DEEPNET_PROGRAM, arguments);
    const pid_t child = fork();
    if (child == 0) _exit(execl("/bin/sh", "sh", "-c", script.c_str(), nullptr));
    return child;
  }
  Outcome finish(pid_t child) const {
    int status = 0;
    waitpid(child, &status, 0);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read("stdout"), read("stderr")};
  }
  Outcome operator()(const std::string& arguments, const std::string& input = "") const {
    return finish(start(arguments, input));
  }

  /// Waits, for two minutes at most, until `holds`.
  static bool await(const std::function<bool()>& holds) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    while (std::chrono::steady_clock::now() < deadline) {
      if (holds()) return true;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    return false;
  }
  bool exists(const std::string& name) const { return std::filesystem::exists(*this / name); }
};

inline Index lines_in(const std::string& text) { return std::count(text.begin(), text.end(), '\n'); }

}  // namespace deepnet::test
