#pragma once

#include "core/base/cancellation.h"
#include "core/base/util.h"
#include "core/runtime/routine.h"
#include "core/runtime/thread_pool.h"

namespace oj {

/// The entry for a class that is made from the attributes and then called as a Routine.
template <class Prepared>
constexpr RoutineEntry prepared_routine(const char* name) {
  return {name, [](const Attributes& attributes) -> Routine {
            return [prepared = std::make_shared<const Prepared>(attributes)](
                       std::span<Datum> inputs, const RoutineContext& context) {
              return (*prepared)(inputs, context);
            };
          }};
}

/// The entry for a function that has no attributes but may use threads.
template <auto Function>
constexpr RoutineEntry threaded_routine(const char* name) {
  return {name, [](const Attributes&) -> Routine { return Function; }};
}

/// Runs `tasks` tasks of about `cost` nanoseconds each, on as many threads as that repays. Between
/// tasks it polls for cancellation, so `run` may be called many times on a thread.
inline void share_work(const RoutineContext& context, int64_t tasks, int64_t cost, TaskRange run) {
  constexpr int64_t kLeastCostOfThread = 20'000;
  const int64_t useful = saturating_mul(tasks, cost) / kLeastCostOfThread;
  constexpr int64_t kCostBetweenPolls = 1'000'000;
  const int64_t bite = std::max<int64_t>(kCostBetweenPolls / std::max<int64_t>(cost, 1), 1);
  parallel_for(tasks, static_cast<int>(std::clamp<int64_t>(useful, 1, context.threads)),
               [&](int64_t begin, int64_t end, int thread) {
                 for (; begin < end; begin += bite) {
                   Cancellation::poll();
                   run(begin, std::min(begin + bite, end), thread);
                 }
               });
}

/// `is_before`, for a sort that may take long enough to be cancelled.
template <class Order = std::ranges::less>
auto paced(Pacer& pacer, Order is_before = {}) {
  return [&pacer, is_before](const auto& a, const auto& b) {
    pacer.spend(/*nanoseconds=*/4);
    return is_before(a, b);
  };
}

/// An optional scalar input, which may also be left out as an empty tensor.
inline bool is_given(const Datum& input) {
  return input.kind != Datum::Kind::None && input.tensor.size() > 0;
}

}  // namespace oj
