#pragma once

#include "core/ir/expr.h"

// The formulas of the activation functions, for their own operators and for those that fuse one.

namespace oj {

Expr relu(const Expr& x);
Expr leaky_relu(const Expr& x, const Expr& slope);
Expr thresholded_relu(const Expr& x, double threshold);
Expr elu(const Expr& x, double alpha);
Expr sigmoid(const Expr& x);
Expr hard_sigmoid(const Expr& x, double alpha, double beta);
Expr swish(const Expr& x, double alpha);
Expr hard_swish(const Expr& x);
Expr softplus(const Expr& x);
Expr softsign(const Expr& x);
Expr mish(const Expr& x);
Expr gelu(const Expr& x);

/// GELU's approximation by tanh.
Expr tanh_gelu(const Expr& x);

}  // namespace oj
