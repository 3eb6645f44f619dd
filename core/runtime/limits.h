#pragma once

#include <cstdint>

#include "core/os/machine.h"

namespace oj {

/// The most that the option max-nesting can be raised to, which is what a deep stack has room for.
inline constexpr int kDeepestNesting = 200;

/// What a model's runs may ask of the host.
struct RunLimits {
  int64_t run_bytes = usable_memory();       ///< Held by one run at once.
  int64_t kept_bytes = usable_memory() / 4;  ///< Of the workspaces that wait for the next run.
  int threads = 1;                           ///< That a run usually has.
};

}  // namespace oj
