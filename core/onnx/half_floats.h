#pragma once

#include "core/ir/compute.h"

// f16 and bf16, which stay in f32 from one operator to the next: see `Array`.

namespace oj {

inline bool is_half(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }

/// Whether `compute` stores numbers as f16 or bf16 that the type may not hold exactly.
bool would_round(const Compute& compute);

}  // namespace oj
