#pragma once

#include "core/base/budget.h"
#include "core/os/threads.h"
#include "core/runtime/limits.h"

namespace oj {

/// Runs `work`, which parses and compiles a model, with enough stack and a bound on its constants.
inline void compile_within(const Limits& limits, FunctionRef<void()> work) {
  with_deep_stack([&] {
    const MemoryBudget budget(std::max(usable_memory(), limits.run_bytes),
                              "the model's constants need more than the {} bytes that there are");
    work();
  });
}

}  // namespace oj
