#pragma once

#include <vector>

#include "core/schedule/assignment.h"

namespace oj {

/// The graph's nodes without Concats. Where it can, a part is written straight into the joined
/// tensor and read from there; otherwise it is copied in. So a value may have several writers.
std::vector<Node> resolve_concats(const Graph& graph, const Assignment& assignment);

}  // namespace oj
