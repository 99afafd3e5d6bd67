#include "engine/system_memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

#include "engine/cgroup.hpp"

namespace deepnet::detail {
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

}  // namespace

double available_memory() {
  const double physical =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  const double bytes = labelled_number("/proc/meminfo", "MemAvailable:").value_or(physical / 1024) * 1024;
  return std::min(bytes, cgroup_memory().value_or(bytes));
}

double resident_memory() { return labelled_number("/proc/self/status", "VmRSS:").value_or(0) * 1024; }

double peak_memory() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return labelled_number("/proc/self/status", "VmHWM:").value_or(static_cast<double>(usage.ru_maxrss)) * 1024;
}

}  // namespace deepnet::detail
