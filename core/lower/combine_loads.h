#pragma once

#include "core/ir/expr.h"

namespace oj {

/// One load of a u32, if `word` only puts four neighbouring bytes of a stored weight back together,
/// as it does when 4-bit codes are unpacked and packed again. The load is for this process's byte
/// order.
std::optional<Expr> combine_loads(const Expr& word);

}  // namespace oj
