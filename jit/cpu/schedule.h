#pragma once

#include <functional>
#include <optional>

#include "jit/cpu/translator.h"

namespace oj {

/// How one Compute is carried out. A generator can emit any run of its tasks, so stages compose
/// into strips.
struct Schedule {
  Dim tasks;
  Dim scratch_bytes;  ///< Does not depend on the variables of a strip.
  std::function<void(Translator& code, const Val& begin, const Val& end, const Val& scratch)> emit;
};

/// The schedule of whichever generator suits `stage`.
Schedule schedule_stage(const Compute& stage, const Target& target);

/// Skips each value of the first axis for which a reduction finds that nothing is to be stored.
/// Declines a stage whose stores have no such mask.
std::optional<Schedule> schedule_conditional(const Compute& stage, const Target& target);

/// Register tiles over packed panels, for a Compute with a matrix product.
Schedule schedule_product(const Compute& stage, const Target& target);

/// A row of outputs at a time that share their loads, for a depthwise convolution or a
/// product of codes. Declines anything else.
std::optional<Schedule> schedule_shared_sums(const Compute& stage, const Target& target);

/// Blocks that are turned in registers, for a copy that transposes. Declines anything else.
std::optional<Schedule> schedule_transpose(const Compute& stage, const Target& target);

/// Lanes along the axis before a very short last one, where that reads memory in order. Declines
/// anything else.
std::optional<Schedule> schedule_interleave(const Compute& stage, const Target& target);

/// Several walks in flight, for a Compute over trees and rows with one Follow. Declines anything
/// without a Follow.
std::optional<Schedule> schedule_walks(const Compute& stage, const Target& target);

/// Plain loops with the innermost in lanes, for any Compute.
Schedule schedule_loops(const Compute& stage);

}  // namespace oj
