#pragma once

#include <cstdint>
#include <span>

#include "core/runtime/thread_pool.h"

// A strip with few and heavy tasks, such as a wide LSTM or a decoder's attention, is compiled to
// run one stage of one step at a time, so that threads can share a single one of its tasks. Each
// such turn divides every task into parts. The strip's locals then lie in a buffer that comes after
// the kernel's own.

namespace oj {

/// A kernel's `begin` and `end` hold `step * stages + stage` above this many bits, and below them
/// `task * parts + part`.
inline constexpr int kTurnShift = 32;

/// Runs all the turns of `tasks` tasks in order. `parts` has the number for each stage.
void run_in_lockstep(int64_t tasks, int64_t steps, std::span<const int64_t> parts, int threads,
                     TaskRange run);

}  // namespace oj
