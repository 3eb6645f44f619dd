#pragma once

#include <optional>

#include "core/ir/loop_plan.h"

namespace oj {

/// Loop partitioning: finds the part of the last axis of `stage` that is clear of its borders, and
/// what the stores come to there. There is none if nothing in `stage` tests for a border.
std::optional<LoopPlan::Interior> find_interior(const Compute& stage);

}  // namespace oj
