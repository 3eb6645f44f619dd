#pragma once

#include <functional>

#include "core/ir/loop_plan.h"
#include "jit/cpu/translator.h"

namespace oj {

/// Generators count at most this many terms of a reduction towards the next poll for cancellation.
/// A longer one polls by itself.
inline constexpr int64_t kMostCountedTerms = 1024;

/// Emits one stage of a kernel. It can emit any run of its tasks, so stages compose into strips.
struct StageCode {
  Dim tasks;
  Dim scratch_bytes;  ///< Does not depend on the variables of a strip.
  std::function<void(Translator& code, const Val& begin, const Val& end, const Val& scratch)> emit;
  Dim grain = 1;  ///< As in a Launch.
};

// One for each algorithm of a LoopPlan. They follow the plan, and decide nothing themselves.
StageCode loops_generator(const Compute& stage, const LoopPlan& plan);
StageCode product_generator(const Compute& stage);
StageCode row_tile_generator(const Compute& stage, const LoopPlan& plan);
StageCode transpose_generator(const Compute& stage, const LoopPlan& plan);
StageCode interleave_generator(const Compute& stage, const LoopPlan& plan);
StageCode tree_walk_generator(const Compute& stage, const LoopPlan& plan);

}  // namespace oj
