#pragma once

#include "core/ir/graph.h"
#include "core/lower/device/tilings.h"

// The passes for a device with work groups, such as a GPU. Each works on one graph, and leaves
// nested graphs and dead nodes to its caller.

namespace oj {

/// Makes one kernel of scores, their softmax and the product with the values. A group takes a block
/// of queries through the keys with an online softmax, so the scores never reach global memory.
void fuse_attention(Graph& graph, const DeviceTraits& device, Precision precision);

/// Stores the tensors that products read as f16.
void narrow_tensors(Graph& graph);

/// Gives each product its tilings, and packs its weights for them.
void choose_group_plans(Graph& graph, const DeviceTraits& device, const CodeOptions& options);

/// Lays out the weights of the Dots that have no plan, so that neighbouring work items read
/// neighbouring weights.
void order_weights(Graph& graph);

}  // namespace oj
