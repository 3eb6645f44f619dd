#pragma once

#include "jit/emit/operations.h"

// The instructions that multiply narrow elements, 32 bits of them to a lane.

namespace oj::emit {

/// `sum` plus the products of `left` and `right`, whose lanes may be groups of the type `stored`.
/// Such vectors must be the target's own size.
Val add_products(const Val& sum, const Val& left, const Val& right, DType stored);

/// The IR's DotCodes, for any number of lanes.
Val dot_codes(const std::vector<Val>& pairs);

}  // namespace oj::emit
