#include "core/os/machine.h"

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace oj {
namespace {

namespace fs = std::filesystem;

struct Mount {
  std::string root;
  std::string folder;
  std::string type_and_options;
};

using Files = std::map<std::string, std::string>;

std::string folder_of(const Files& files) {
  std::string folder = fs::temp_directory_path() / "onnxjit-machine-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  for (const auto& [name, content] : files) {
    fs::create_directories((fs::path(folder) / name).parent_path());
    std::ofstream(fs::path(folder) / name) << content;
  }
  return folder;
}

GroupLimits limits_among(const std::vector<Mount>& mounts, const Files& files) {
  const std::string folder = folder_of(files);
  std::ofstream table(folder + "/mountinfo");
  // A container's table can be longer than a page before it gets to the groups.
  for (int i = 0; i < 200; ++i) table << "22 1 8:1 / /mnt rw,relatime - ext4 /dev/sda1 rw\n";
  for (const Mount& mount : mounts) {
    table << "36 27 0:32 " << mount.root << " " << folder << "/" << mount.folder
          << " rw shared:9 - " << mount.type_and_options << "\n";
  }
  table.close();
  const GroupLimits limits = read_group_limits(folder + "/membership", folder + "/mountinfo");
  fs::remove_all(folder);
  return limits;
}

TEST_CASE("a service is held to the tightest of its own cgroup and those around it") {
  const GroupLimits limits = limits_among({{"/", "unified", "cgroup2 cgroup2 rw,nsdelegate"}},
                                          {{"membership", "0::/slice/app:1\n"},
                                           {"unified/slice/cpu.max", "250000 100000\n"},
                                           {"unified/slice/memory.max", "9000\n"},
                                           {"unified/slice/app:1/cpu.max", "max 100000\n"},
                                           {"unified/slice/app:1/memory.max", "4000\n"},
                                           {"unified/other/cpu.max", "100000 100000\n"}});
  CHECK(limits.cores == 3);
  CHECK(limits.memory_bytes == 4000);
}

TEST_CASE("a container finds its version 1 cgroup at the root of the mount") {
  const GroupLimits limits =
      limits_among({{"/pod/1", "cpu,cpuacct", "cgroup cgroup rw,cpu,cpuacct"},
                    {"/pod/1", "the\\040memory", "cgroup cgroup rw,memory"}},
                   {{"membership", "5:cpuset:/\n4:cpu,cpuacct:/pod/1\n3:memory:/pod/1\n"},
                    {"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                    {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                    {"the memory/memory.limit_in_bytes", "7000\n"}});
  CHECK(limits.cores == 1);
  CHECK(limits.memory_bytes == 7000);
}

TEST_CASE("a child of a container's version 1 cgroup has limits of its own") {
  const GroupLimits limits =
      limits_among({{"/pod/1", "cpu", "cgroup cgroup rw,cpuacct,cpu"},
                    {"/pod/1", "memory", "cgroup cgroup rw,memory"},
                    {"/pod/1/jo", "neighbour", "cgroup cgroup rw,memory"}},
                   {{"membership", "4:cpuacct,cpu:/pod/1/job\n3:memory:/pod/1/job\n"},
                    {"cpu/cpu.cfs_quota_us", "800000\n"},
                    {"cpu/cpu.cfs_period_us", "100000\n"},
                    {"cpu/job/cpu.cfs_quota_us", "200000\n"},
                    {"cpu/job/cpu.cfs_period_us", "100000\n"},
                    {"memory/job/memory.limit_in_bytes", "7000\n"},
                    {"neighbour/memory.limit_in_bytes", "10\n"}});
  CHECK(limits.cores == 2);
  CHECK(limits.memory_bytes == 7000);
}

TEST_CASE("without a quota there is no limit") {
  CHECK(limits_among({}, {}).memory_bytes == kInt64Max);
  CHECK(
      limits_among({{"/", "cpu", "cgroup cgroup rw,cpu"}}, {{"membership", "1:cpu:/\n"},
                                                            {"cpu/cpu.cfs_quota_us", "-1\n"},
                                                            {"cpu/cpu.cfs_period_us", "100000\n"}})
          .cores == kInt64Max);
}

TEST_CASE("the threads of one physical core count once") {
  const std::string topology = folder_of({{"cpu0/topology/thread_siblings_list", "0,2\n"},
                                          {"cpu1/topology/thread_siblings_list", "1,3\n"},
                                          {"cpu2/topology/thread_siblings_list", "0,2\n"},
                                          {"cpu3/topology/thread_siblings_list", "1,3\n"}});
  CHECK(count_physical_cores({0, 1, 2, 3}, topology) == 2);
  CHECK(count_physical_cores({0, 2}, topology) == 1);
  CHECK(count_physical_cores({0, 1}, topology) == 2);
  CHECK(count_physical_cores({0, 2, 8, 9}, topology) == 3);
  fs::remove_all(topology);
}

}  // namespace
}  // namespace oj
