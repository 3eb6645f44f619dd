#pragma once

#include "core/schedule/assignment.h"

namespace oj {

/// Cuts a graph and those within it into islands of one back end, and has `optimize` take each as a
/// graph of its own. So no pass knows of placement, and what crosses a border has the layout that
/// ONNX gives it.
Assignment optimize_islands(Graph& graph, FunctionRef<BackendId(const Node&)> backend_of,
                            FunctionRef<void(Graph&, BackendId)> optimize);

}  // namespace oj
