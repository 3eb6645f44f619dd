#pragma once

#include <functional>
#include <vector>

#include "core/onnx/build/node.h"

namespace oj {

/// The type of a sequence that holds what `container` does, and also a tensor of type `element`.
Type with_element(Type container, const Type& element);

/// Runs one of two bodies, which take no arguments. Results whose ranks differ come as Unranked. If
/// `tells_lengths`, so do short vectors of integers whose lengths differ, such as shapes.
std::vector<Array> build_if(const Array& condition, const Subgraph& then_body,
                            const Subgraph& else_body, bool tells_lengths = false);

/// ONNX's Loop. `trips` and `condition` may be absent, and the body's condition ends it either way.
/// The body may be lowered more than once, until the types of the carried values settle.
std::vector<Array> build_loop(Builder& builder, const Array& trips, const Array& condition,
                              const std::vector<Array>& initial, const Subgraph& body);

}  // namespace oj
