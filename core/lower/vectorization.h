#pragma once

#include "core/ir/compute.h"
#include "core/target/target.h"

namespace oj {

/// Whether every load under `roots` that moves with `variable` moves by one element, and some does.
bool is_contiguous(const std::vector<Expr>& roots, const Dim& variable);

/// Lanes that lie at most this far apart are loaded whole and shuffled, rather than gathered.
inline constexpr int64_t kLongestShuffledStride = 8;

/// Whether no load under `roots` needs a gather for lanes along `variable`.
bool needs_no_gather(const std::vector<Expr>& roots, const Dim& variable);

/// A Dim that is negative where `margin` is. If `lane` is in a quotient there, it is not here.
Dim without_division(const Dim& margin, const Dim& lane);

/// How many lanes suit a loop over `variable` that evaluates `roots`: one vector, or a few.
int lanes_for(const Dim& variable, const std::vector<Expr>& roots, const Target& target);

/// The same for the innermost loop of `results` reductions, of which one has the terms `roots`. It
/// is 1 if lanes do not pay.
int lanes_along_sum(const Dim& variable, const std::vector<Expr>& roots, size_t results,
                    const Target& target);

}  // namespace oj
