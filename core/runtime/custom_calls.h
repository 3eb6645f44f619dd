#pragma once

#include "core/runtime/routine.h"

// A custom operator may have a state, such as a counter, or side effects. So it must not notice
// that a session has several programs, or that a run starts again in another of them.

namespace oj {

/// The results of the custom operators that one run has called.
class CallLog {
 public:
  /// Results are only recorded if another attempt may follow this one.
  void begin_attempt(bool may_restart);

  /// The results that an earlier attempt got from this call, or else those of making it now.
  std::vector<Datum> call(const Routine& kernel, std::span<Datum> inputs,
                          const RoutineContext& context);

 private:
  struct Call {
    std::vector<Datum> inputs;  ///< They tell apart the copies of a function's node.
    std::vector<Datum> results;
  };
  struct Calls {
    std::vector<Call> recorded;
    size_t made = 0;  ///< Of those, in this attempt.
  };

  std::map<const Routine*, Calls> calls_;
  int64_t bytes_ = 0;
  bool may_restart_ = false;
};

/// The same operators, but all programs share each node's kernel, and calls go through a run's log.
std::vector<CustomOperator> with_shared_kernels(std::vector<CustomOperator> operators);

}  // namespace oj
