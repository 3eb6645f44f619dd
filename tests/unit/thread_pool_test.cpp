#include "core/runtime/thread_pool.h"

#include <doctest/doctest.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>
#include <vector>

namespace oj {
namespace {

bool all_ran_once(const std::vector<std::atomic<int>>& runs) {
  return std::ranges::all_of(runs, [](const auto& count) { return count == 1; });
}

/// Whether a call runs each task once, under thread numbers that are in range and not in use.
bool keeps_contract(int64_t tasks, int threads, SharingHints hints = {}) {
  std::vector<std::atomic<int>> runs(tasks);
  std::vector<std::atomic<bool>> in_use(threads);
  std::atomic<bool> is_kept = true;
  const auto run = [&](int64_t begin, int64_t end, int thread) {
    if (thread < 0 || thread >= threads || in_use[thread].exchange(true)) {
      is_kept = false;
      return;
    }
    for (int64_t task = begin; task < end; ++task) ++runs.at(task);
    in_use[thread] = false;
  };
  parallel_for(tasks, threads, run, hints);
  return is_kept && all_ran_once(runs);
}

TEST_CASE("every task runs once") {
  for (const int64_t tasks : {0, 1, 2, 3, 7, 64, 1001, 100'000}) {
    for (const int threads : {1, 2, 3, 5, 6, 21, 22, 63, 1000}) {
      INFO(tasks, " tasks on ", threads, " threads");
      CHECK(keeps_contract(tasks, threads));
      CHECK(keeps_contract(tasks, threads, {.grain = 5, .team = 48}));
    }
  }
}

TEST_CASE("the pool has 64 threads in these tests, and all of them can work at once") {
  REQUIRE(usable_cores() == 64);
  std::latch everyone(usable_cores());
  std::vector<std::atomic<int>> calls(usable_cores());
  parallel_for(usable_cores(), usable_cores(), [&](int64_t, int64_t, int thread) {
    ++calls.at(thread);
    everyone.arrive_and_wait();
  });
  CHECK(all_ran_once(calls));
}

TEST_CASE("a call on fewer threads spreads them evenly over its team") {
  const auto threads_of = [](int count) {
    std::latch everyone(count);
    std::vector<std::thread::id> ids(count);
    const auto note = [&](int64_t task, int64_t, int) {
      ids.at(task) = std::this_thread::get_id();
      everyone.arrive_and_wait();
    };
    parallel_for(count, count, note, {.team = 16});
    return ids;
  };
  const std::vector<std::thread::id> all = threads_of(16);
  CHECK(threads_of(4) == std::vector{all[0], all[4], all[8], all[12]});
}

TEST_CASE("every job runs once") {
  std::vector<std::atomic<int>> runs(37);
  parallel_jobs(runs.size(), [&](size_t job) { ++runs.at(job); });
  CHECK(all_ran_once(runs));
}

TEST_CASE("an exception reaches the caller, and the pool stays usable") {
  constexpr int64_t kTasks = 64;
  for (int64_t faulty = 0; faulty < kTasks; ++faulty) {
    const auto fail = [&](int64_t begin, int64_t end, int) {
      if (begin <= faulty && faulty < end) throw std::runtime_error("faulty");
    };
    CHECK_THROWS_WITH(parallel_for(kTasks, usable_cores(), fail), "faulty");
    CHECK(keeps_contract(kTasks, usable_cores()));
  }
}

TEST_CASE("a worker takes part, and its exception reaches the caller") {
  std::atomic<bool> has_come = false;
  const auto wait_for_worker = [&](int64_t, int64_t, int thread) {
    if (thread == 0) return has_come.wait(false);
    has_come = true;
    has_come.notify_one();
    throw std::runtime_error("from a worker");
  };
  CHECK_THROWS_WITH(parallel_for(2, 2, wait_for_worker), "from a worker");
}

TEST_CASE("a task may use the pool itself") {
  std::atomic<int> kept = 0;
  parallel_jobs(8, [&](size_t) { kept += keeps_contract(100, usable_cores()) ? 1 : 0; });
  CHECK(kept == 8);
}

TEST_CASE("concurrent callers share the pool") {
  constexpr int kCallers = 6;
  constexpr int kCalls = 200;
  std::atomic<int> kept = 0;
  std::vector<std::thread> callers;
  callers.reserve(kCallers);
  for (int caller = 0; caller < kCallers; ++caller) {
    callers.emplace_back([&] {
      for (int call = 0; call < kCalls; ++call) kept += keeps_contract(call, 1 + call % 24) ? 1 : 0;
    });
  }
  for (std::thread& caller : callers) caller.join();
  CHECK(kept == kCallers * kCalls);
}

}  // namespace
}  // namespace oj
