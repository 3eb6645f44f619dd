#include "core/runtime/lockstep.h"

#include "core/base/cancellation.h"

namespace oj {

void run_in_lockstep(int64_t tasks, int64_t steps, std::span<const int64_t> parts, int threads,
                     TaskRange run) {
  const auto for_each_turn = [&](FunctionRef<void(int64_t origin, int64_t count)> function) {
    constexpr int64_t kTurnNanoseconds = 2000;
    Pacer pacer;
    for (int64_t turn = 0; turn < steps * std::ssize(parts); ++turn) {
      pacer.spend(kTurnNanoseconds);
      if (const int64_t count = parts[turn % parts.size()]) function(turn << kTurnShift, count);
    }
  };
  constexpr int64_t kEnoughTasksEach = 4;
  if (tasks % threads == 0 || tasks >= kEnoughTasksEach * threads) {
    // Threads that have whole tasks need not meet.
    return parallel_for(tasks, threads, [&](int64_t begin, int64_t end, int thread) {
      for (int64_t task = begin; task < end; ++task) {
        for_each_turn([&](int64_t origin, int64_t count) {
          run(origin + task * count, origin + (task + 1) * count, thread);
        });
      }
    });
  }
  for_each_turn([&](int64_t origin, int64_t count) {
    parallel_for(tasks * count, threads, [&](int64_t begin, int64_t end, int thread) {
      run(origin + begin, origin + end, thread);
    });
  });
}

}  // namespace oj
