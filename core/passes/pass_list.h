#pragma once

#include "core/passes/passes.h"

// The passes. Each works on one graph, and leaves nested graphs and dead nodes to its caller.

namespace oj {

/// Makes transposes, slices, pads and reshapes cost nothing by writing them into their readers'
/// loads. Element-wise work then takes on the layout of its input, which carries a convolution's
/// channels-last layout to the next one, where the two transposes cancel.
void inline_views(Graph& graph, const PassOptions& options);

/// Has a Concat that begins with all the parts of an earlier one take that one instead. Then the
/// growing tensors of a DenseNet block lie one inside the other, and nothing is copied.
void nest_concats(Graph& graph, const PassOptions& options);

/// Has products of quantised tensors multiply their bytes, exactly, where the target has
/// instructions for that; and if the options allow it, has those of floats multiply in bf16.
void narrow_products(Graph& graph, const PassOptions& options);

/// Moves element-wise work into the matrix product or convolution whose result it reads, so that it
/// is done while that result is in cache.
void fuse_epilogues(Graph& graph, const PassOptions& options);

/// Makes one product of three with the same left operand, such as attention's queries, keys and
/// values. They then share each block of its rows, and threads meet once rather than three times.
void merge_products(Graph& graph, const PassOptions& options);

/// Chooses how each product is computed, and packs its operands for that. Afterwards a Dot is
/// always ready for register tiles, and those that would gain nothing from them are plain sums.
void choose_algorithms(Graph& graph, const PassOptions& options);

/// For an accelerator, in place of `choose_algorithms`: lays a product's weights out so that
/// neighbouring results read neighbouring elements.
void order_weights(Graph& graph, const PassOptions& options);

/// Writes Computes into their only reader, where that repeats little work. Reductions over a row go
/// along, so a softmax or a normalisation becomes one kernel however it was spelled.
void inline_producers(Graph& graph, const PassOptions& options);

/// Runs chains of kernels that work row by row on a block of rows at a time, so that what passes
/// between them never leaves the cache. Attention's scores, for one, then never exist whole.
void form_strips(Graph& graph, const PassOptions& options);

/// Writes a large matrix that is a cheap formula of its rows and columns into all its readers, so
/// that a causal mask takes no memory.
void inline_masks(Graph& graph, const PassOptions& options);

/// Has a strip read the right operand of a product where it lies, in a run with too few rows to
/// repay packing it. So a decoder's step reads its keys and values once, and copies nothing.
void skip_packing(Graph& graph, const PassOptions& options);

/// Masks the loads that would be hoisted out of a reduction that may have no terms. They can be out
/// of range then: an axis of at most one element is indexed by a plain 0.
void guard_empty_sums(Graph& graph, const PassOptions& options);

}  // namespace oj
