#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/runtime/program.h"

namespace oj {

/// Gives each Arena slot of `segment` an offset in `offsets`, so that no two that are alive at once
/// overlap, and returns the bytes needed. Lifetimes were fixed when the model was compiled; sizes
/// are in `registers`.
int64_t lay_out_arena(const Program& program, const Segment& segment,
                      std::span<const int64_t> registers, std::vector<int64_t>& offsets);

}  // namespace oj
