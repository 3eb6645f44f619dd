#pragma once

#include "core/config/options.h"
#include "core/ir/graph.h"
#include "core/target/target.h"

// The passes that depend on the target. Each works on one graph, and leaves nested graphs and dead
// nodes to its caller.

namespace oj {

/// Has element-wise work read quantised bytes and convert them, rather than read a dequantised
/// copy, which is four times as large.
void inline_dequantize(Graph& graph);

/// Folds squeeze-and-excitation into the projection after it: the channels' scales multiply the
/// weights, rather than every pixel.
void fold_channel_scales(Graph& graph);

/// Lists the plans that could compute each Dot, and gives it the cheapest. Where the plan's
/// micro-kernel takes narrow operands, it adds their conversions, which later passes fuse.
void choose_plans(Graph& graph, const Target& target, const CodeOptions& options);

/// Makes one product of three with the same left operand, such as attention's queries, keys and
/// values. They then share each block of its rows, and threads meet once rather than three times.
void merge_products(Graph& graph, const Target& target, const Tuning& tuning);
void merge_unplanned_products(Graph& graph);

/// Rewrites each Dot as its plan says: it packs the operands, and adds Winograd's transforms or the
/// dequantisation of low-bit weights. Afterwards every Dot is ready for register tiles.
void apply_plans(Graph& graph, const Target& target);

/// Makes one kernel of products on low-bit weights that have the same left operand: queries, keys
/// and values, or the gate and the up projection, whose results then meet in the cache.
void merge_low_bit_products(Graph& graph);

/// A constant's recipe with its Dot, if it has one, planned and packed for register tiles.
Compute lower_recipe(const Compute& recipe, const Target& target);

/// Makes zeros of the attention weights that are below 1e-32 of the largest. A mask of -100 would
/// leave them subnormal, and multiplying those is a hundred times as slow on some CPUs.
void drop_negligible_weights(Graph& graph);

/// Has quantising multiply by the inverse of a constant scale, with a correction that keeps it
/// exact.
void replace_divisions(Graph& graph, const Target& target);

/// Runs chains of kernels that work row by row on a block of rows at a time, so that what passes
/// between them never leaves the cache. Attention's scores, for one, then never exist whole.
void form_strips(Graph& graph, const Target& target, const Tuning& tuning);

/// Gives a product whose right operand is fed further plans, for runs with too few rows to repay
/// packing it, with few columns, or with too many to pack at once. So a decoder's step reads its
/// keys and values once, and copies nothing.
void add_plans_by_size(Graph& graph, const Target& target);

/// Has each block of a causal attention's queries stop at the last key that it can see.
void skip_hidden_keys(Graph& graph);

/// Has attention take its keys a block at a time, with an online softmax. A block's scores and
/// values then stay in the cache, however long the sequence is.
void tile_attention(Graph& graph);

/// Split-K: cuts a long reduction with few results into parts that threads can share, by its shape
/// alone. Products that will be packed are cut before they are planned, and all else after fusion.
void split_products(Graph& graph);
void split_sums(Graph& graph);

}  // namespace oj
