#include "engine/cgroup.hpp"

#include <map>

#include "tests/scratch.hpp"

namespace deepnet::test {
namespace {

/// The cores and the memory of a process on a machine that has only these files.
auto limits_under(const std::map<std::string, std::string>& files) {
  const Scratch root;
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    root.write(name, content);
  }
  return std::pair(cgroup_cores(root / "").value_or(0), cgroup_memory(root / "").value_or(0));
}

}  // namespace

TEST_CASE("the least limit from a process's cgroup up is found") {
  CHECK(limits_under({}) == std::pair(0, 0.0));
  CHECK(limits_under({{"proc/self/cgroup", "0::/slurm/job/step\n"},
                      {"sys/fs/cgroup/cpu.max", "800000 100000\n"},
                      {"sys/fs/cgroup/slurm/cpu.max", "250000 100000\n"},
                      {"sys/fs/cgroup/slurm/job/cpu.max", "max 100000\n"},
                      {"sys/fs/cgroup/slurm/job/memory.max", "5000\n"},
                      {"sys/fs/cgroup/slurm/job/step/memory.max", "max\n"},
                      {"sys/fs/cgroup/slurm/other/memory.max", "10\n"}}) == std::pair(3, 5000.0));
  CHECK(limits_under({{"proc/self/cgroup", "5:memory:/a/b\n4:cpu,cpuacct:/c\n3:cpuset:/d\n"},
                      {"sys/fs/cgroup/memory/a/memory.limit_in_bytes", "700\n"},
                      {"sys/fs/cgroup/memory/a/b/memory.limit_in_bytes", "9223372036854771712\n"},
                      {"sys/fs/cgroup/cpu,cpuacct/c/cpu.cfs_quota_us", "200000\n"},
                      {"sys/fs/cgroup/cpu,cpuacct/c/cpu.cfs_period_us", "100000\n"}}) == std::pair(2, 700.0));
}

TEST_CASE("a group's memory is its least limit, less what is in use and cannot be given back") {
  CHECK(limits_under({{"sys/fs/cgroup/memory.max", "300\n"},
                      {"sys/fs/cgroup/memory.current", "290\n"},
                      {"sys/fs/cgroup/memory.stat", "anon 272\nfile 18\ninactive_file 10\nactive_file 8\n"}})
            .second == 28);
  CHECK(limits_under({{"sys/fs/cgroup/memory.max", "max\n"},
                      {"sys/fs/cgroup/memory.high", "200\n"},
                      {"sys/fs/cgroup/memory.current", "50\n"}})
            .second == 150);
  CHECK(limits_under({{"sys/fs/cgroup/memory/memory.limit_in_bytes", "300\n"},
                      {"sys/fs/cgroup/memory/memory.usage_in_bytes", "200\n"},
                      {"sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 30\n"}})
            .second == 130);
}

}  // namespace deepnet::test
