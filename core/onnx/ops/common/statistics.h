#pragma once

#include "core/onnx/build/array_ops.h"

// Formulas of several reductions, which more than one family of operators is written in.

namespace oj {

struct Moments {
  Array mean;
  Array centred;   ///< The elements less their mean.
  Array variance;  ///< From the centred elements: E[x²] − E[x]² would lose its precision.
};

/// The reduced axes stay, with one element each. All three are widened.
Moments moments(const Array& x, const Axes& axes);

/// Where along `axis` the first or last extreme element is, as int64, for `extreme` Min or Max. NaN
/// is more extreme than any number. The axis stays, with one element.
Array position_of(Reduction extreme, const Array& x, size_t axis, bool last = false);

/// The logarithm of the softmax, widened, and precise also where it is close to zero.
Array log_softmax(const Array& x, const Axes& axes);

}  // namespace oj
