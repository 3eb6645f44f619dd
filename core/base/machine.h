#pragma once

#include <cstdint>
#include <string>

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

/// The machine's memory, or this process's cgroup's if that is less.
int64_t usable_memory();

}  // namespace oj
