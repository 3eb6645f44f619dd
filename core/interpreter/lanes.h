#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ir/expr.h"

// The meaning of each operation, applied to a run of elements at a time.

namespace oj {

/// One element. Floats of either width are held as doubles, rounded after every operation.
union Lane {
  double real;
  int64_t integer;
};

/// The elements of an operand. With a step of 0 they are all the same one.
struct Lanes {
  const Lane* first;
  int64_t step;

  const Lane& operator[](int64_t lane) const { return first[lane * step]; }
};

/// Applies `expr`'s own operation, which is neither a leaf, a Load, a Reduce nor a Require.
void apply_operation(const Expr& expr, const Lanes* operands, Lane* result, int64_t count);

/// Applies a binary operation. The result may be the first operand.
void apply_binary(Op op, DType dtype, Lanes a, Lanes b, Lane* result, int64_t count);

void round_to_f32(Lane* lanes, int64_t count);

/// Where a run of elements is in a buffer: at `first + lane * stride + extra[lane]`.
struct Positions {
  int64_t first;
  int64_t stride;
  Lanes extra;
  Lanes mask;

  int64_t operator[](int64_t lane) const { return first + lane * stride + extra[lane].integer; }
};

/// The memory need not be aligned. Lanes whose mask is false read zero, and write nothing.
void load_lanes(const std::byte* buffer, DType dtype, const Positions& positions, Lane* result,
                int64_t count);
void store_lanes(std::byte* buffer, DType dtype, const Positions& positions, Lanes values,
                 int64_t count);

}  // namespace oj
