#pragma once

#include <span>

#include "core/base/datum.h"

namespace oj {

/// Concatenates one or more tensors along `axis`, or stacks them on a new axis there. Throws a Run
/// error if their shapes do not agree. Strings must share one table.
Tensor join_tensors(std::span<const Datum> parts, size_t axis, bool on_new_axis);

}  // namespace oj
