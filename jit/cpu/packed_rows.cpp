#include "jit/cpu/packed_rows.h"

#include <cfloat>
#include <cmath>

#include "jit/emit/module.h"

namespace oj {
namespace {

using emit::Mask;
using emit::Pointer;
using emit::Val;
using emit::Variable;

// Between these, a sum of squares in f32 has neither overflowed nor lost much to underflow.
constexpr double kLeastSafeSquares = 1e-30;
constexpr double kMostSafeSquares = 1e38;

// Adding this to a float rounds it, and leaves the integer in the low bits of the sum.
constexpr double kRounder = 0x1.8p23;

/// Covers `count` elements with vectors, of which the last may have a mask.
void for_each_vector(const Val& count, int lanes,
                     FunctionRef<void(const Val& first, const Mask& mask)> body) {
  emit::Function& f = count.function();
  const Val whole = count & -lanes;
  f.loop(f.index(0), whole, lanes, [&](const Val& first) { body(first, {}); });
  f.when(whole < count,
         [&] { body(whole, f.ramp(DType::I32, lanes) < cast(count - whole, DType::I32)); });
}

/// Rounds one segment of a row to int16.
class SegmentQuantizer {
 public:
  SegmentQuantizer(const Pointer& source, const Pointer& target, const Val& count)
      : f_(count.function()), source_(source), target_(target), count_(count) {}

  /// Returns the scale.
  Val quantize() const {
    const Val squares = sum_of_squares(DType::F32);
    const Variable scale(squares);
    f_.branch((squares > kLeastSafeSquares) & (squares < kMostSafeSquares),
              [&] {
                scale.set(unary(Op::Sqrt, squares) * (1 / kInt16RowNorm));
                const Val inverse = 1.0 / scale.get();
                round([&](const Val& x) { return multiply_add(x, inverse, operand(kRounder, x)); });
              },
              [&] { scale.set(quantize_extreme()); });
    return scale.get();
  }

 private:
  /// For zeros, tiny or huge numbers, and those that are not finite. An infinity becomes ±1, and
  /// its scale restores it. A NaN makes the scale a NaN.
  Val quantize_extreme() const {
    const Val norm = unary(Op::Sqrt, sum_of_squares(DType::F64));
    const Val scale = max(cast(norm * (1 / kInt16RowNorm), DType::F32), FLT_MIN);
    const Val inverse = 1.0 / scale;
    round([&](const Val& x) {
      return select(abs(x) < INFINITY, x * inverse, min(max(x, -1.0), 1.0)) + kRounder;
    });
    return select(equal(norm, 0), operand(0.0, scale), scale);
  }

  Val sum_of_squares(DType dtype) const {
    // Several vectors at once hide the latency of a multiply-add.
    const int lanes = 4 * f_.target().lanes(dtype);
    const Variable sum(splat(f_.real(dtype, 0), lanes));
    for_each_vector(count_, lanes, [&](const Val& first, const Mask& mask) {
      const Val x = cast((source_ + first).load(lanes, mask), dtype);
      sum.set(multiply_add(x, x, sum.get()));
    });
    return fold_lanes(Op::Add, sum.get());
  }

  /// Stores whole vectors, so the row ends in zeros.
  void round(FunctionRef<Val(const Val&)> plus_rounder) const {
    const int lanes = f_.target().lanes(DType::I16);
    for_each_vector(count_, lanes, [&](const Val& first, const Mask& mask) {
      const Val sum = plus_rounder((source_ + first).load(lanes, mask));
      (target_ + first).store(cast(bitcast(sum, DType::I32), DType::I16));
    });
  }

  emit::Function& f_;
  Pointer source_;
  Pointer target_;
  Val count_;
};

/// The name of the function (source, row, depth), which is generated if it is not there yet.
std::string quantizing_function(emit::Module& module, int64_t segment) {
  std::string name = format("quantize_row_by_{}", segment);
  if (!module.claim(name)) return name;
  emit::Function f(module, name, {emit::kAddress, emit::kAddress, emit::kIndex},
                   /*is_exported=*/module.shares_functions());
  f.mark_tight_loops();
  const Pointer source{f.parameter(0), DType::F32};
  const Pointer row{f.parameter(1), DType::I16};
  const Val depth = f.parameter(2);
  f.loop(f.index(0), max(depth, 1), segment, [&](const Val& first) {
    const SegmentQuantizer quantizer(source + first, row + first, min(depth - first, segment));
    PackedRows::scale_of(row.address, divide_indices(first, f.index(segment)))
        .store(quantizer.quantize());
  });
  f.finish(f.index(0));
  return name;
}

Dim in_lines(const Dim& bytes) { return ceil_div(bytes, kAlignment) * kAlignment; }

}  // namespace

// The line between two rows also keeps a power-of-two pitch from colliding in the cache.
PackedRows::PackedRows(const ProductPlan& plan, const Dim& depth)
    : plan_(plan),
      first_offset_(plan.scaled_depth > 0 ? in_lines(plan.segments(depth) * sizeof(float))
                                          : kAlignment),
      pitch_(first_offset_ + in_lines(depth * byte_size(plan.left))) {}

void PackedRows::pack(const Val& source, const Val& row, const Val& depth) const {
  emit::Function& f = source.function();
  if (plan_.scaled_depth > 0) {
    f.call(f.address_of(quantizing_function(f.module(), plan_.scaled_depth)), {source, row, depth});
    return;
  }
  // The depth is whole groups, each of which is a word.
  const Val words = divide_indices(depth, f.index(plan_.micro_kernel->group));
  for_each_vector(words, kAmxSide, [&](const Val& first, const Mask& mask) {
    (Pointer{row, DType::I32} + first)
        .store((Pointer{source, DType::I32} + first).load(kAmxSide, mask));
  });
}

}  // namespace oj
