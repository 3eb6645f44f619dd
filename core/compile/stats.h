#pragma once

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

namespace oj {

struct SessionStats {
  bool cache_hit = false;
  int64_t kernels_compiled = 0;  ///< By this session so far.
  int64_t variants = 0;          ///< Programs made after load.
  int64_t weight_bytes = 0;
  int64_t workspace_bytes = 0;  ///< Of the latest run.
  int64_t flops = 0;            ///< Of the latest run's matrix products and convolutions.
  std::vector<std::pair<std::string, double>> load_seconds;  ///< By phase, in order.
};

/// Adds the time since the last lap to one of the load phases of some stats.
class PhaseTimer {
 public:
  explicit PhaseTimer(SessionStats& stats) : phases_(stats.load_seconds) {}

  void lap(const char* name) {
    const auto now = Clock::now();
    const auto known = std::ranges::find(phases_, name, &Phase::first);
    Phase& phase = known != phases_.end() ? *known : phases_.emplace_back(name, 0);
    phase.second += std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Phase = std::pair<std::string, double>;

  std::vector<Phase>& phases_;
  Clock::time_point last_ = Clock::now();
};

}  // namespace oj
