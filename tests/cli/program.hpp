#pragma once

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "models/files/safetensors.hpp"
#include "tests/scratch.hpp"
#include "tools/io/json.hpp"

namespace deepnet::test {

/// Training is many times as slow under the sanitizers, so there a test repeats itself less.
#ifdef DEEPNET_SANITIZED
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

/// A model that takes no time.
inline const std::string kSmall = " --encoder-layers 2 --decoder-layers 2 --dim 16 --ffn-dim 16 ";

inline Index lines_in(const std::string& text) { return std::count(text.begin(), text.end(), '\n'); }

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
    write("stderr", "");  // or a test that waits for a line could find the last command's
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
  /// Lets `child` run, only in short bursts so that it cannot finish while we look, until `holds`. Leaves it
  /// stopped.
  static bool pause_when(pid_t child, const std::function<bool()>& holds) {
    return await([&] {
      kill(child, SIGCONT);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      kill(child, SIGSTOP);
      return holds();
    });
  }
  /// Sends `signal` once the run in `folder` has logged so many updates.
  Outcome interrupt(pid_t child, const std::string& folder, Index updates, int signal) const {
    CHECK(pause_when(child, [&] { return lines_in(read(folder + "/metrics.jsonl")) >= updates; }));
    kill(child, signal);
    kill(child, SIGCONT);
    return finish(child);
  }

  /// Every file and folder, other than the streams of the last command, with a hash of its content.
  std::map<std::string, std::size_t> disk(const std::string& folder = "") const {
    std::map<std::string, std::size_t> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(*this / folder)) {
      const std::string name = entry.path().lexically_relative(*this / folder);
      if (!name.starts_with("std"))
        files[name] = entry.is_regular_file() ? std::hash<std::string>()(read(entry.path())) : 0;
    }
    return files;
  }
  /// Whether the command is refused, and changes nothing on disk.
  bool refuses(const std::string& arguments, int status, std::string_view cause) const {
    const auto before = disk();
    return (*this)(arguments).refused(status, cause) && disk() == before;
  }
  /// The memory that a run on two threads expects to take, over what it takes.
  double estimate_over_peak(const std::string& flags) const {
    const Json summary = (*this)("train --threads 2 --json " + flags).json();
    return summary["memory_estimate_bytes"].get<double>() / summary["peak_memory_bytes"].get<double>();
  }
  /// The bytes of a snapshot's weights.
  std::string weights_in(const std::string& name) const {
    const TensorReader file(*this / name);
    std::string bytes;
    for (const auto& [tensor, entry] : file.entries()) {
      if (!tensor.starts_with("state.")) bytes += file.bytes(tensor);
    }
    return bytes;
  }
  bool exists(const std::string& name) const { return std::filesystem::exists(*this / name); }
};

}  // namespace deepnet::test
