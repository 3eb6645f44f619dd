#pragma once

#include "core/base/budget.h"
#include "core/config/options.h"
#include "core/os/threads.h"

namespace oj {

/// Runs `work`, which parses and compiles a model, with enough stack and a bound on its constants.
inline void compile_within(const Options& options, FunctionRef<void()> work) {
  with_deep_stack([&] {
    const MemoryBudget budget(std::max(usable_memory(), options.max_run_bytes),
                              "the model's constants need more than the {} bytes that there are");
    work();
  });
}

}  // namespace oj
