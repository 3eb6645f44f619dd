#pragma once

#include <initializer_list>
#include <string_view>

#include "core/onnx/build/node.h"

// Reading the operands of operators that have many, each with a shape of its own.

namespace oj {

/// An input that must be there, and have this rank.
Array ranked_input(OnnxNode& node, size_t index, size_t rank);

/// Checks that `x` has this shape, and returns it.
Array require_shape(const Array& x, const Shape& shape, std::string_view what);

/// An input that must have this shape, or no value if it is left out.
Array shaped_input(OnnxNode& node, size_t index, const Shape& shape);

/// An attribute that must be positive, and small enough to compute sizes with.
int64_t count_attribute(OnnxNode& node, std::string_view name,
                        std::optional<int64_t> fallback = {});

/// `total / parts`, having checked that there is no remainder.
Dim divide_evenly(Builder& builder, const Dim& total, const Dim& parts, std::string_view what);

/// Throws Unsupported if the node has one of these inputs.
void refuse_inputs(const OnnxNode& node, std::initializer_list<size_t> indices);

/// Throws Unsupported if the node sets one of these attributes to anything but zero.
void refuse_flags(OnnxNode& node, std::initializer_list<std::string_view> names);

/// `x + addend` in the type and shape of `x`, or just `x` if `addend` has no value.
Array plus_optional(const Array& x, const Array& addend);

/// `fallbacks`, with whichever of the attributes `names` the node sets.
AttributeMap copy_attributes(OnnxNode& node, std::initializer_list<std::string_view> names,
                             AttributeMap fallbacks = {});

/// The first output of an operator of the table, at its latest opset. No attribute has a default.
Array apply_operator(std::string_view type, std::vector<Array> inputs, AttributeMap attributes);

}  // namespace oj
