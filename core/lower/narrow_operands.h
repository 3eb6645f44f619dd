#pragma once

#include <map>

#include "core/ir/graph.h"
#include "core/lower/depth_groups.h"
#include "core/lower/quantized_operand.h"
#include "core/target/micro_kernels.h"

namespace oj {

/// Rewrites products for the micro-kernels that take operands narrower than their sums: quantised
/// tensors as integers, exactly, and floats as bf16. It is shown a graph's nodes in order.
class NarrowOperands {
 public:
  /// Takes note of a Compute that may dequantise bytes.
  void notice(const Compute& compute);

  /// Whether `kernel` can compute `product`.
  bool suits(const MicroKernel& kernel, const Product& product) const;

  /// The product's value by a `kernel` that suits it. The Computes that convert its left operand
  /// are added to `conversions`; products that read the same tensor share them.
  Expr rewrite(const MicroKernel& kernel, const Product& product,
               std::vector<Compute>& conversions);

  /// The value of a depthwise window over quantised bytes, which reads those bytes and multiplies
  /// in f32. For integers that is exact while there are few taps, and several times as fast as
  /// int32.
  std::optional<Expr> rewrite_window(const Expr& dot, std::vector<Compute>& conversions) const;

 private:
  struct Integers {
    QuantizedOperand left;  ///< As a formula of `place`, which runs over its tensor.
    Coordinates place;
    QuantizedOperand right;
  };

  std::optional<Integers> as_integers(const Product& product) const;

  /// A copy of the left operand's source that holds `element`, a formula of `place`, as `dtype`.
  Value converted(const Product& product, const DepthGroups& groups, DType dtype,
                  const Coordinates& place, const Expr& element, std::vector<Compute>& conversions);

  ValueMap<Compute> dequantized_;
  std::map<std::tuple<uint64_t, DType, uint64_t>, Value> copies_;
};

}  // namespace oj
