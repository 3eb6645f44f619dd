#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

namespace oj::c {

/// What a service watches of one session.
struct RunCounts {
  std::atomic<int64_t> started = 0;
  std::atomic<int64_t> ended = 0;
  std::atomic<int64_t> errors = 0;
  std::atomic<int64_t> nanoseconds = 0;

  /// Counts a call of `run`, which returns null if it succeeds.
  template <class Run>
  auto* count(const Run& run) noexcept {
    using Clock = std::chrono::steady_clock;
    started.fetch_add(1, std::memory_order_relaxed);
    const Clock::time_point start = Clock::now();
    auto* const failure = run();
    nanoseconds.fetch_add(std::chrono::nanoseconds(Clock::now() - start).count(),
                          std::memory_order_relaxed);
    if (failure != nullptr) errors.fetch_add(1, std::memory_order_relaxed);
    ended.fetch_add(1, std::memory_order_release);
    return failure;
  }
};

}  // namespace oj::c
