#pragma once

#include "core/ir/graph.h"

// Two of the host's routines as kernels, so that their tensors can stay on a device.

namespace oj {

/// Whether `node` calls the routine behind TopK or behind a scatter, in a form that kernels cover.
bool has_kernels(const Node& node);

/// Replaces each such call that is `wanted` with its kernels, also in nested graphs.
void expand_routines(Graph& graph, FunctionRef<bool(const Node&)> wanted);

}  // namespace oj
