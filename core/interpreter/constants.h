#pragma once

#include "core/ir/compute.h"

namespace oj {

/// `compute` with the recipes of the deferred constants that it reads written into it, where that
/// adds little work. Then evaluating it makes no intermediate copy.
Compute inline_recipes(const Compute& compute);

/// Whether `expr` reads nothing but constants, and uses no symbol.
bool is_constant(const Expr& expr);

/// The elements of a constant, for decisions while the model is lowered; the packer evaluates those
/// that a run reads. They may be unaligned, and a string tensor from a recipe has no table. Throws
/// a Run error if the recipe faults.
Tensor evaluate(const Value& constant);

}  // namespace oj
