#pragma once

#include "core/ir/graph.h"
#include "core/runtime/signature.h"

namespace oj {

/// Finds the outputs of a model that are an input with more joined to its end, as a KV cache's keys
/// and values are, also in the branches of an If. Input and output become growing buffers (see
/// `Extension`), so that a run can write just the new rows. Notes each pair in `signature`.
///
/// With `as_f16`, such inputs and outputs become f16 if they are f32.
void grow_in_place(Graph& graph, Signature& signature, bool as_f16);

}  // namespace oj
