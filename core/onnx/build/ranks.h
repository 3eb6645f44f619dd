#pragma once

#include <vector>

#include "core/onnx/build/node.h"

// Tensors whose rank only the run knows. Where it is one of a few, and may change with the data or
// from one trip of a loop to the next, a node is lowered for each, and an If picks among them.

namespace oj {

/// Whether `x` is a tensor whose rank is one of several that are known.
bool has_several_ranks(const Array& x);

/// An unranked tensor as one of a single rank, which may take a variant, or else of several.
Array with_known_ranks(const Array& x);

/// An unranked tensor as one of this rank. The run fails if it has another.
Array with_rank(const Array& x, size_t rank);

/// Lowers one node, given its builder and its inputs.
using NodeLowering = FunctionRef<std::vector<Array>(Builder&, const std::vector<Array>&)>;

/// What `lower` gives for the ranks that `inputs` have in the run. None of its results may be
/// absent.
std::vector<Array> for_each_rank(Builder& builder, const std::vector<Array>& inputs,
                                 NodeLowering lower);

/// `x` without the axes that have one element in the run.
Array squeeze_at_run_time(const Array& x);

}  // namespace oj
