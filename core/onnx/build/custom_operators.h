#pragma once

#include "core/onnx/build/node.h"

namespace oj {

/// Null if none of `custom` has that name.
const CustomOperator* find_custom(std::span<const CustomOperator> custom, std::string_view name);

/// Adds a Call of a session's own operator, whose results have the types that its shape rule gives.
std::vector<Array> lower_custom(const CustomOperator& custom, Builder& builder, CustomNode node,
                                const std::vector<Array>& inputs, const AttributeMap& attributes);

}  // namespace oj
