#pragma once

#include "core/ir/compute.h"

// One program serves a prompt and a decoder's single token, which want different kernels. It holds
// both, and the one that does not suit a run has nothing to loop over.

namespace oj {

/// Up to this many rows of a product do not repay putting its right operand into panels.
inline constexpr int64_t kFewRows = 2;

inline Dim are_few(const Dim& rows) { return is_less_equal(rows, kFewRows); }
inline Dim are_many(const Dim& rows) { return is_less_equal(kFewRows + 1, rows); }

/// `stage`, but without any iteration where `condition` is zero. It needs an axis.
inline Compute only_if(const Dim& condition, const Compute& stage) {
  const Dim& axis = stage.axes.front();
  const Dim gated = Dim::variable(axis.extent() * condition);
  Compute result = stage.rewritten(Substitution(DimMap<Dim>{{axis, gated}}));
  result.axes.front() = gated;
  return result;
}

}  // namespace oj
