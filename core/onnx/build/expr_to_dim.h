#pragma once

#include <optional>
#include <vector>

#include "core/ir/expr.h"

namespace oj {

/// The Dim that an integer or bool expression of sizes equals, if there is one. A Dim neither wraps
/// nor rounds, so there is none where the expression might.
///
/// Exporters compute sizes in int32 and f32, which do so only for very large ones. Given
/// `conditions`, this sees through those types too, and adds what has to hold for that to be exact.
std::optional<Dim> expr_to_dim(const Expr& expr, std::vector<Dim>* conditions = nullptr);

}  // namespace oj
