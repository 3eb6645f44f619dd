#pragma once

#include <atomic>
#include <chrono>
#include <span>
#include <string>

#include "core/os/fork.h"
#include "core/runtime/run_options.h"

namespace oj::c {

/// The steps of a session's runs, as events of Chrome's trace format.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  void start();
  bool is_on() const { return is_on_.load(std::memory_order_relaxed); }

  /// Adds a run that has just ended.
  void add(Clock::time_point started, std::span<const StepRecord> steps);

  /// Returns the trace as JSON, and forgets it.
  std::string end();

 private:
  std::atomic<bool> is_on_ = false;
  ForkSafeMutex mutex_;
  Clock::time_point origin_;
  std::string events_;
  size_t count_ = 0;
};

}  // namespace oj::c
