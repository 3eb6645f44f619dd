#pragma once

#include "core/ir/expr.h"

// Back ends load the 8-, 6- and 4-bit floats and the 4- and 2-bit integers as raw bits in a uint8.
// These formulas give the bits their meaning, and fuse and vectorise like any others.

namespace oj {

/// The value of an element that was loaded from a tensor of type `stored`: a narrow float as f32, a
/// narrow integer as int8 or uint8, and any other number as it is.
Expr decode(const Expr& element, DType stored);

/// What to store in a tensor of any numeric type `stored` for the number `value`, by the rules of
/// Cast. `saturate` concerns only the 8-bit floats: smaller ones always do, and integers wrap.
Expr encode(const Expr& value, DType stored, bool saturate = true);

enum class Rounding : uint8_t { Up, Down, Nearest };

/// `encode` for float8_e8m0fnu, the one type that has a choice of rounding; by default it is Up.
Expr encode_power_of_two(const Expr& value, Rounding rounding, bool saturate);

}  // namespace oj
