#include "engine/cgroup.hpp"

#include <cmath>
#include <fstream>
#include <string>
#include <vector>

namespace deepnet::detail {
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
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      double bytes = 0;
      if (std::ifstream(folder / name) >> bytes) least = std::min(bytes, least.value_or(bytes));
    }
  }
  return least;
}

}  // namespace deepnet::detail
