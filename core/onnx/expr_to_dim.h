#pragma once

#include <optional>

#include "core/ir/expr.h"

namespace oj {

/// The Dim that an integer or bool expression of sizes equals, if there is one. It sees through the
/// floats that exporters compute sizes in, where that arithmetic is exact.
std::optional<Dim> expr_to_dim(const Expr& expr);

}  // namespace oj
