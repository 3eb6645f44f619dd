#pragma once

#include "core/ir/loop_plan.h"
#include "core/target/target.h"

namespace oj {

/// The plans that could run one stage of a kernel, the fastest first. There is at least one.
std::vector<LoopPlan> list_loop_plans(const Compute& stage, const Target& target);

}  // namespace oj
