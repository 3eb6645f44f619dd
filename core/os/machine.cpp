#include "core/os/machine.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <set>
#include <system_error>
#include <thread>

#include "core/base/format.h"
#include "core/base/text.h"
#include "core/os/file.h"

namespace oj {
namespace {

/// Empty if it is missing.
std::string read_text(const std::string& path) try {
  return std::string(File(path).read_all().view());
} catch (const std::system_error&) {
  return "";
}

/// The first two numbers in a file; zero for each that is missing, or is a word such as "max".
std::pair<int64_t, int64_t> read_numbers(const std::string& path) {
  const std::string text = read_text(path);
  char* rest = nullptr;
  const int64_t first = std::strtoll(text.c_str(), &rest, 10);
  return {first, std::strtoll(rest, nullptr, 10)};
}

void limit_cores(GroupLimits& limits, int64_t quota, int64_t period) {
  if (quota > 0 && period > 0) limits.cores = std::min(limits.cores, (quota - 1) / period + 1);
}

void limit_memory(GroupLimits& limits, const std::string& path) {
  const int64_t bytes = read_numbers(path).first;
  if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
}

/// Applies one group's own limits. It has the files of one version, and of its tree's controllers.
void apply_group(GroupLimits& limits, const std::string& folder) {
  const auto [quota, period] = read_numbers(folder + "/cpu.max");
  limit_cores(limits, quota, period);
  limit_cores(limits, read_numbers(folder + "/cpu.cfs_quota_us").first,
              read_numbers(folder + "/cpu.cfs_period_us").first);
  limit_memory(limits, folder + "/memory.max");
  limit_memory(limits, folder + "/memory.limit_in_bytes");
}

/// The mount table writes a space as \040.
std::string unescaped(std::string path) {
  for (size_t at = 0; (at = path.find('\\', at)) != std::string::npos; ++at) {
    const auto code = std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path;
}

/// A tree of groups, or a part of one, that is mounted.
struct GroupMount {
  std::string root;  ///< The group that `folder` shows; empty for the whole tree.
  std::string folder;
  std::vector<std::string> controllers;  ///< Among other options. Version 2 lists none.
};

std::vector<GroupMount> read_mounts(const std::string& mount_table) {
  std::vector<GroupMount> mounts;
  for (const std::string& line : split(read_text(mount_table), '\n')) {
    // ID PARENT DEVICE ROOT FOLDER OPTIONS [TAGS...] - TYPE SOURCE OPTIONS
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10 || !fields[fields.size() - 3].starts_with("cgroup")) continue;
    const bool is_unified = fields[fields.size() - 3] == "cgroup2";
    mounts.push_back({.root = fields[3] == "/" ? "" : unescaped(fields[3]),
                      .folder = unescaped(fields[4]),
                      .controllers = split(is_unified ? "" : fields.back(), ',')});
  }
  return mounts;
}

/// Whether `mount` shows the tree that has `controllers`, and that tree can limit us.
bool shows_limits(const GroupMount& mount, const std::vector<std::string>& controllers) {
  if (controllers.empty()) return mount.controllers.empty();
  return std::ranges::any_of(controllers, [&](const std::string& name) {
    return (name == "cpu" || name == "memory") && contains(mount.controllers, name);
  });
}

/// Applies the limits of `group`, and of those of its ancestors that `mount` shows.
void apply_lineage(GroupLimits& limits, const GroupMount& mount, std::string group) {
  if (!group.ends_with('/')) group += '/';
  if (!group.starts_with(mount.root + "/")) return;
  group.erase(0, mount.root.size());
  while (!group.empty()) {
    group.erase(group.rfind('/'));
    apply_group(limits, mount.folder + group);
  }
}

/// Zero unless the environment says.
int64_t stated_cores() {
  const char* text = std::getenv("ONNXJIT_CORES");
  return text == nullptr ? 0 : std::max<int64_t>(std::strtoll(text, nullptr, 10), 0);
}

}  // namespace

GroupLimits read_group_limits(const std::string& membership, const std::string& mount_table) {
  GroupLimits limits;
  const std::vector<GroupMount> mounts = read_mounts(mount_table);
  for (const std::string& line : split(read_text(membership), '\n')) {
    // ID:CONTROLLERS:GROUP, of which the last may hold colons.
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3) continue;
    const std::string group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const GroupMount& mount : mounts) {
      if (shows_limits(mount, split(fields[1], ','))) apply_lineage(limits, mount, group);
    }
  }
  return limits;
}

int64_t allowed_cores() {
  if (const int64_t stated = stated_cores()) return stated;
  int64_t cores = std::thread::hardware_concurrency();
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  return std::min(cores, read_group_limits().cores);
}

int64_t allowed_physical_cores() {
  cpu_set_t allowed;
  if (stated_cores() > 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return allowed_cores();
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  return count_physical_cores(cpus);
}

int64_t count_physical_cores(const std::vector<int>& cpus, const std::string& topology) {
  std::set<std::string> cores;
  for (const int cpu : cpus) {
    const std::string path = format("{}/cpu{}/topology/thread_siblings_list", topology, cpu);
    const std::string siblings = read_text(path);
    cores.insert(siblings.empty() ? path : siblings);
  }
  return std::ssize(cores);
}

int64_t physical_memory() { return saturating_mul(sysconf(_SC_PHYS_PAGES), getpagesize()); }

int64_t usable_memory() {
  static std::atomic<int64_t> known = 0;
  if (known == 0) {
    const int64_t physical = physical_memory();
    known = std::min(physical > 0 ? physical : kInt64Max, read_group_limits().memory_bytes);
  }
  return known;
}

int64_t virtual_memory() {
  return std::strtoll(read_text("/proc/self/statm").c_str(), nullptr, 10) * getpagesize();
}

std::string cpu_model_name() {
  for (const std::string& line : split(read_text("/proc/cpuinfo"), '\n')) {
    if (line.starts_with("model name"))
      return std::string(trimmed(line.substr(line.find(':') + 1)));
  }
  return "";
}

int64_t l2_cache_size() { return std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 0); }

}  // namespace oj
