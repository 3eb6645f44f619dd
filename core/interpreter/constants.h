#pragma once

#include "core/ir/compute.h"

namespace oj {

/// `compute` with the recipes of the deferred constants that it reads written into it, where that
/// adds little work. Then evaluating it makes no intermediate copy.
Compute inline_recipes(const Compute& compute);

/// Whether `expr` reads nothing but constants, and uses no symbol.
bool is_constant(const Expr& expr);

/// Writes the elements of a constant to zeroed memory. Throws a Run error if its recipe faults.
void evaluate_into(const Value& constant, std::byte* destination);

/// The elements of a constant. A string tensor from a recipe has no table.
Tensor evaluate(const Value& constant);

}  // namespace oj
