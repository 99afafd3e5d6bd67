#pragma once

// The limits that a container, Slurm or systemd sets: the least from this process's cgroup up to the root.

#include <filesystem>
#include <optional>

namespace deepnet {

/// `root` holds proc/ and sys/.
std::optional<int> cgroup_cores(const std::filesystem::path& root = "/");
/// The limit, less what the group has in use.
std::optional<double> cgroup_memory(const std::filesystem::path& root = "/");

}  // namespace deepnet
