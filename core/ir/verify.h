#pragma once

#include "core/ir/graph.h"

namespace oj {

/// Throws an internal error unless every value is written once before it is read, every loop
/// variable is bound, and every store has its target's type and rank.
void verify(const Graph& graph);

}  // namespace oj
