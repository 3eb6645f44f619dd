#include "core/base/machine.h"

#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace oj {
namespace {

namespace fs = std::filesystem;

GroupLimits limits_among(const std::map<std::string, std::string>& files) {
  std::string folder = fs::temp_directory_path() / "onnxjit-cgroup-XXXXXX";
  REQUIRE(mkdtemp(folder.data()) != nullptr);
  for (const auto& [name, content] : files) {
    fs::create_directories((fs::path(folder) / name).parent_path());
    std::ofstream(fs::path(folder) / name) << content;
  }
  const GroupLimits limits = read_group_limits(folder + "/membership", folder);
  fs::remove_all(folder);
  return limits;
}

TEST_CASE("a service is held to the tightest of its own cgroup and those around it") {
  const GroupLimits limits = limits_among({{"membership", "0::/slice/app\n"},
                                           {"slice/cpu.max", "250000 100000\n"},
                                           {"slice/memory.max", "9000\n"},
                                           {"slice/app/cpu.max", "max 100000\n"},
                                           {"slice/app/memory.max", "4000\n"},
                                           {"other/cpu.max", "100000 100000\n"}});
  CHECK(limits.cores == 3);
  CHECK(limits.memory_bytes == 4000);
}

TEST_CASE("a container finds its version 1 cgroup at the root") {
  const GroupLimits limits =
      limits_among({{"membership", "5:cpuset:/\n4:cpu,cpuacct:/pod/1\n3:memory:/pod/1\n"},
                    {"cpu/cpu.cfs_quota_us", "50000\n"},
                    {"cpu/cpu.cfs_period_us", "100000\n"},
                    {"memory/memory.limit_in_bytes", "7000\n"}});
  CHECK(limits.cores == 1);
  CHECK(limits.memory_bytes == 7000);
}

TEST_CASE("without a quota there is no limit") {
  CHECK(limits_among({}).memory_bytes == kInt64Max);
  CHECK(limits_among({{"membership", "1:cpu:/\n"},
                      {"cpu/cpu.cfs_quota_us", "-1\n"},
                      {"cpu/cpu.cfs_period_us", "100000\n"}})
            .cores == kInt64Max);
}

}  // namespace
}  // namespace oj
