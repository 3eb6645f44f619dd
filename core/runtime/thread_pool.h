#pragma once

#include <cstddef>
#include <cstdint>

#include "core/base/util.h"

namespace oj {

/// The logical cores that this process may use, under its affinity mask and its cgroup's quota.
int usable_cores();

/// How many threads a run gets when `asked` for that many. For 0 it is one for each physical core,
/// or on a small machine for each logical one.
int threads_for(int64_t asked);

/// Runs tasks `begin` to `end` - 1. `thread` is below the number of threads that was asked for,
/// and no two calls that overlap in time have the same one.
using TaskRange = FunctionRef<void(int64_t begin, int64_t end, int thread)>;

/// What helps the pool to share tasks well. Neither changes which tasks run.
struct SharingHints {
  int64_t grain = 1;  ///< Fewer tasks than this are slower for being run on their own.
  /// The most threads that the caller's other calls use. Fewer are spread evenly among those, so
  /// that a thread keeps working on the same part of the data.
  int team = 0;
};

/// Runs `tasks` tasks on the caller and up to `threads` - 1 idle workers of the process's one pool.
/// Each starts on its own contiguous share, so from call to call it tends to meet the same data,
/// and then helps its neighbours. The first exception is thrown again on the caller.
void parallel_for(int64_t tasks, int threads, TaskRange run, SharingHints hints = {});

/// Runs a few long jobs on all cores, each taking the next job as it becomes free. Polls for
/// cancellation before each.
void parallel_jobs(size_t jobs, FunctionRef<void(size_t job)> run);

/// Marks its thread as busy with a run, so that the pool does not hand out its core again.
class BusyCore {
 public:
  BusyCore();
  BusyCore(const BusyCore&) = delete;
  BusyCore& operator=(const BusyCore&) = delete;
  ~BusyCore();
};

}  // namespace oj
