#pragma once

#include "core/ir/compute.h"

namespace oj {

/// How many of `compute`'s axes are around `expr` once it is hoisted.
inline size_t level_of(const Compute& compute, const Expr& expr) {
  size_t level = compute.axes.size();
  while (level > 0 && !expr.depends_on(compute.axes[level - 1])) --level;
  return level;
}

}  // namespace oj
