#pragma once

#include <vector>

#include "core/ir/graph.h"
#include "core/runtime/signature.h"

namespace oj {

/// Finds the results of a model that are one of its first `inputs` parameters with more joined to
/// its end, as a decoder's keys and values are, and has them grow in place where a run allows it.
/// The graph then takes and gives what core/runtime/appends.h describes.
std::vector<Append> find_appends(Graph& graph, size_t inputs);

}  // namespace oj
