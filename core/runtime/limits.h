#pragma once

#include <cstdint>

#include "core/os/machine.h"

namespace oj {

/// The most that `Limits::nesting` can be raised to, which is what a deep stack has room for.
inline constexpr int kDeepestNesting = 200;

/// What a model and its runs may ask of the host. Each is an option, and far above real use.
struct Limits {
  int nesting = 48;                          ///< Of functions and sub-graphs together.
  int64_t nodes = 1'000'000;                 ///< Once functions are expanded.
  int64_t folded_bytes = 8'000'000'000;      ///< Of one constant that loading makes.
  int64_t run_bytes = usable_memory();       ///< Held by one run at once.
  int64_t kept_bytes = usable_memory() / 4;  ///< Of the workspaces that wait for the next run.
};

}  // namespace oj
