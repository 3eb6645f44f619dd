#pragma once

#include <vector>

#include "core/ir/graph.h"

namespace oj {

/// Takes the first axis of every parameter as the rows of a batch, and gives the positions of the
/// results whose rows are what they would be alone: unaffected by other rows, by their place in the
/// batch and by its size. A result is left out wherever that cannot be proved, as after an If.
///
/// `graph` must be as it was imported.
std::vector<size_t> independent_outputs(const Graph& graph);

}  // namespace oj
