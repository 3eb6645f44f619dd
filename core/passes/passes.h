#pragma once

#include "core/ir/graph.h"

// The passes that need no target. Each works on one graph, and leaves nested graphs and dead nodes
// to its caller.

namespace oj {

/// Makes transposes, slices, pads and reshapes cost nothing by folding them into their readers'
/// indices. Element-wise work then takes on the layout of its input, which carries a convolution's
/// channels-last layout to the next one, where the two transposes cancel.
void inline_views(Graph& graph);

/// If a Concat begins with all the parts of an earlier one, it reads that one's result instead.
/// Then the growing tensors of a DenseNet block lie one inside the other, and nothing is copied.
void nest_concats(Graph& graph);

/// Grouped-query attention: makes the heads that share their keys and values the rows of one
/// product, so that those are read once for the group.
void group_heads(Graph& graph);

/// Has equal Computes share one result, such as the rounded input of several quantised products.
void merge_equal_computes(Graph& graph);

/// Moves element-wise work into the matrix product or convolution whose result it reads, so that it
/// is done while that result is in cache.
void fuse_epilogues(Graph& graph);

/// Inlines Computes into their only reader, where that repeats little work. That includes
/// reductions over a row, so a softmax or a normalisation becomes one kernel however it was
/// spelled.
void inline_producers(Graph& graph);

/// Inlines a large matrix that is a cheap formula of its row and column into all its readers, so
/// that a causal mask takes no memory.
void inline_masks(Graph& graph);

/// Masks the loads that would be hoisted out of a reduction that may have no terms. They can be out
/// of range then: an axis of at most one element is indexed by a plain 0.
void guard_empty_sums(Graph& graph);

/// Removes the nodes and stores that nothing reads, here and in nested graphs.
void remove_dead(Graph& graph);

}  // namespace oj
