#pragma once

#include "core/ir/graph.h"
#include "core/runtime/signature.h"

namespace oj {

/// Lets a run of a decoder ask for the logits of its last positions alone. For a prompt, the others
/// would take a fifth of the time and most of the memory.
void trim_logits(Graph& graph, const Signature& signature);

}  // namespace oj
