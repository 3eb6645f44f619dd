#pragma once

#include <optional>

#include "core/ir/compute.h"

namespace oj {

/// Whether `recipe` has a plain f32 matrix product, which `with_product_done` does natively.
bool has_matrix_product(const Compute& recipe);

/// `recipe` with its product as a constant: some tens of times sooner than by interpreting it.
Compute with_product_done(const Compute& recipe);

}  // namespace oj
