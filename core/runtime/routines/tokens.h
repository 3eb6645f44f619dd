#pragma once

#include "core/runtime/routine_support.h"

namespace oj {

using Tokens = std::vector<std::string_view>;

/// The tokens of each string along a new last axis, filled up with `padding`; and their numbers.
std::vector<Datum> tabulate(const Tensor& strings, const std::string& padding,
                            FunctionRef<void(std::string_view, Tokens&)> cut);

}  // namespace oj
