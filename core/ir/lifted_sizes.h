#pragma once

#include "core/ir/compute.h"

// Constant sizes of a flat Compute become symbols, so that one kernel serves many shapes. Both
// functions add the number that each new symbol stands for to `values`.

namespace oj {

/// Lifts all extents and strides, apart from those of a short innermost loop.
Compute lift_sizes(const Compute& compute, DimMap<Dim>& values);

/// Lifts the sizes of a large GEMM, which costs it no speed, since its register tiles take theirs
/// as arguments anyway. Any other Compute stays as it is.
Compute lift_gemm_sizes(const Compute& compute, DimMap<Dim>& values);

}  // namespace oj
