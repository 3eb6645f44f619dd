#pragma once

#include "core/ir/compute.h"
#include "core/target/target.h"

namespace oj {

/// Whether every load under `roots` that moves with `variable` moves by one element, and some does.
bool is_contiguous(const std::vector<Expr>& roots, const Dim& variable);

/// Whether the loop over `variable` can be vectorised in `roots`: no loop's bounds depend on it.
bool can_vectorize(const std::vector<Expr>& roots, const Dim& variable);

/// How many lanes suit a loop over `variable` that evaluates `roots`: one vector, or a few.
int lanes_for(const Dim& variable, const std::vector<Expr>& roots, const Target& target);

}  // namespace oj
