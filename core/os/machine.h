#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/base/util.h"

namespace oj {

/// The tightest limits among a process's control groups and their ancestors.
struct GroupLimits {
  int64_t cores = kInt64Max;  ///< The quota of CPU time, rounded up.
  int64_t memory_bytes = kInt64Max;
};

/// Reads both versions of cgroups: the process's groups from `membership`, and where their files
/// are from `mount_table`.
GroupLimits read_group_limits(const std::string& membership = "/proc/self/cgroup",
                              const std::string& mount_table = "/proc/self/mountinfo");

/// The cores that the affinity mask and the cgroup's quota allow this process.
/// The environment variable ONNXJIT_CORES overrides both.
int64_t allowed_cores();

/// How many physical cores the CPUs of the affinity mask belong to.
int64_t allowed_physical_cores();

/// The same for any `cpus`, by the folders under `topology`. One that it lacks counts as a core.
int64_t count_physical_cores(const std::vector<int>& cpus,
                             const std::string& topology = "/sys/devices/system/cpu");

int64_t physical_memory();

/// The machine's memory, or this process's cgroup's if that is less.
int64_t usable_memory();

/// The size of this process's address space in bytes; zero if it cannot be read.
int64_t virtual_memory();

/// What the CPU calls itself; empty if it does not say.
std::string cpu_model_name();

/// The size of one core's L2 cache in bytes; zero if the system does not say.
int64_t l2_cache_size();

}  // namespace oj
