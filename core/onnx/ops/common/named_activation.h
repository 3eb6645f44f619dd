#pragma once

#include <array>
#include <string_view>

#include "core/ir/expr.h"

namespace oj {

/// An activation function that an attribute names, as in recurrent and fused operators.
struct NamedActivation {
  std::string_view name;  ///< In lower case.
  Expr (*formula)(const Expr& x, double alpha, double beta);
  size_t parameter_count = 0;
  std::array<double, 2> parameters{};

  /// The function with its default parameters, whatever the case of `name`. Throws Unsupported if
  /// there is none.
  static NamedActivation find(std::string_view name);

  Expr operator()(const Expr& x) const { return formula(x, parameters[0], parameters[1]); }
};

}  // namespace oj
