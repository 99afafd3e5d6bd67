#include "engine/system_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <optional>
#include <string>

#include "engine/cgroup.hpp"
#include "engine/threads.hpp"

namespace deepnet {
namespace {

std::optional<double> labelled_number(const char* path, std::string_view label) {
  std::ifstream file(path);
  std::string word;
  double number = 0;
  while (file >> word) {
    if (word == label && file >> number) return number;
  }
  return std::nullopt;
}

/// What `ulimit -v` or `ulimit -d` leaves. They count addresses, and `label` says how many are taken.
double room_under(decltype(RLIMIT_AS) resource, std::string_view label, double a_thread) {
  rlimit limit{};
  if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return HUGE_VAL;
  const double taken = labelled_number("/proc/self/status", label).value_or(0) * 1024;
  return std::max(0.0, static_cast<double>(limit.rlim_cur) - taken - a_thread * thread_count());
}

}  // namespace

double available_memory() {
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  const double bytes = labelled_number("/proc/meminfo", "MemAvailable:").value_or(physical / 1024) * 1024;
  // Each thread reserves addresses that it may never fill: its tape's last chunk, and a heap of 64 MiB.
  return std::min({bytes, cgroup_memory().value_or(bytes), room_under(RLIMIT_AS, "VmSize:", 0x1p27),
                   room_under(RLIMIT_DATA, "VmData:", 0x1p26)});
}

double resident_memory() { return labelled_number("/proc/self/status", "VmRSS:").value_or(0) * 1024; }

double peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return labelled_number("/proc/self/status", "VmHWM:").value_or(static_cast<double>(usage.ru_maxrss)) * 1024;
}

}  // namespace deepnet
