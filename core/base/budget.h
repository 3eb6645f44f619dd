#pragma once

#include <cstdint>

namespace oj {

/// While it lives, bounds the tensors, workspaces and strings that its thread holds. Linux grants
/// memory that it does not have and kills the process later, so a refusal has to come from here.
class MemoryBudget {
 public:
  /// `refusal` is the message for going past `limit`, which it shows at "{}".
  MemoryBudget(int64_t limit, const char* refusal, int64_t already_held = 0);
  MemoryBudget(const MemoryBudget&) = delete;
  MemoryBudget& operator=(const MemoryBudget&) = delete;
  ~MemoryBudget();

  bool has_refused() const { return has_refused_; }

  /// These apply to the calling thread's budget, if it has one. The first throws a Run error.
  static void charge(int64_t bytes);
  static void refund(int64_t bytes);

 private:
  int64_t limit_;
  int64_t held_;
  const char* refusal_;
  bool has_refused_ = false;
  MemoryBudget* outer_;
};

}  // namespace oj
