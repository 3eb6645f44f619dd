#pragma once

#include "core/lower/device/tilings.h"

namespace oj {

/// The right operand of `product`, read from a copy in the order in which a warp's items load it:
/// [batch][column / 8][taps][step][column % 8][depth within the step]. Quantised weights keep their
/// 2, 4 or 8 bits, which `plan` is told; others are stored as its `right`. An operand that is not
/// constant stays as it is.
Expr pack_for_warps(const Product& product, ProductPlan& plan);

}  // namespace oj
