#include "engine/cgroup.hpp"

#include <cmath>
#include <fstream>
#include <string>
#include <vector>

namespace deepnet {
namespace {

using Folder = std::filesystem::path;

/// The folders that may hold a limit of `controller`, under cgroups of version 2 and of version 1.
std::vector<Folder> cgroup_folders(const Folder& root, const std::string& controller) {
  const Folder mounts = root / "sys/fs/cgroup";
  std::vector<Folder> folders{mounts, mounts / controller};
  std::ifstream memberships(root / "proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  // Each line is like "0::/slurm/job_7" or "4:cpu,cpuacct:/slurm/job_7".
  while (std::getline(memberships, id, ':') && std::getline(memberships, controllers, ':') &&
         std::getline(memberships, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find("," + controller + ",") == std::string::npos)
      continue;
    for (Folder group = Folder(path).relative_path(); !group.empty(); group = group.parent_path()) {
      folders.push_back(mounts / controllers / group);
      if (!controllers.empty()) folders.push_back(mounts / controller / group);
    }
  }
  return folders;
}

/// Without the cache of files, which the system gives up when memory is short.
double memory_in_use(const Folder& group) {
  double used = 0;
  const bool version_2 = static_cast<bool>(std::ifstream(group / "memory.current") >> used);
  if (!version_2) std::ifstream(group / "memory.usage_in_bytes") >> used;
  const std::string prefix = version_2 ? "" : "total_";
  std::ifstream statistics(group / "memory.stat");
  std::string name;
  for (double bytes = 0; statistics >> name >> bytes;) {
    if (name == prefix + "active_file" || name == prefix + "inactive_file") used -= bytes;
  }
  return std::max(0.0, used);
}

}  // namespace

std::optional<int> cgroup_cores(const Folder& root) {
  std::optional<int> least;
  for (const Folder& folder : cgroup_folders(root, "cpu")) {
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    if (quota <= 0 || period <= 0) continue;
    const auto cores = static_cast<int>(std::ceil(quota / period));
    least = std::min(cores, least.value_or(cores));
  }
  return least;
}

std::optional<double> cgroup_memory(const Folder& root) {
  std::optional<double> least;
  for (const Folder& folder : cgroup_folders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
      double limit = 0;
      if (!(std::ifstream(folder / name) >> limit)) continue;
      const double left = std::max(0.0, limit - memory_in_use(folder));
      least = std::min(left, least.value_or(left));
    }
  }
  return least;
}

}  // namespace deepnet
