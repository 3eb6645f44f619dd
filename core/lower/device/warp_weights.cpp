#include "core/lower/device/warp_weights.h"

#include "core/interpreter/constants.h"
#include "core/lower/panels.h"
#include "core/lower/quantized_operand.h"

namespace oj {
namespace {

// One stored integer holds this many quantised weights.
constexpr int kFields = 4;

class WarpLayout {
 public:
  /// A stored element stands for `fields` elements of the depth.
  WarpLayout(const Product& product, int step, int fields)
      : product_(product), step_(step), fields_(fields) {}

  /// Packs `element`, a formula of `weight(field)`, and returns the load of it.
  std::optional<Expr> pack(DType dtype, const Expr& weights,
                           FunctionRef<Expr(FunctionRef<Expr(int field)>)> element) const {
    const Dim& columns = product_.column.extent();
    const Dim& depth = product_.depth.extent();
    const Coordinates i = make_coordinates(
        {ceil_div(columns, kBlockColumns), ceil_div(depth, step_), kBlockColumns, step_ / fields_});
    const auto weight = [&](int field) {
      const Dim column = i[0] * kBlockColumns + i[2];
      const Dim k = i[1] * step_ + i[3] * fields_ + field;
      const Expr exists = (Expr(column) < columns) & (Expr(k) < depth);
      const Expr real =
          substitute_where(weights, {{product_.column, column}, {product_.depth, k}}, exists);
      return select(exists, real, Expr::integer(real.dtype(), 0));
    };
    const Coordinates loops = place(i);
    const Shape shape =
        map_to_vector(loops, [](const Dim& x) { return x.is_constant() ? Dim(1) : x.extent(); });
    const std::optional<Value> packed = as_constant(
        {variables_in(loops),
         {{Value(dtype, shape), loops, cast(element(weight), arithmetic_type(dtype))}}});
    if (!packed) return std::nullopt;
    return load_at(
        *packed, place({floor_div(product_.column, kBlockColumns), floor_div(product_.depth, step_),
                        mod(product_.column, kBlockColumns),
                        floor_div(mod(product_.depth, step_), fields_)}));
  }

 private:
  Coordinates place(const Coordinates& i) const {
    return concatenated(concatenated(product_.batch, {i[0]}),
                        concatenated(product_.taps, subrange(i, 1)));
  }

  const Product& product_;
  int step_;
  int fields_;
};

/// Scales and zero points stay the formulas that they are.
std::optional<Expr> pack_quantized(const Product& product, const QuantizedOperand& weights,
                                   ProductPlan& plan) {
  const int64_t low = weights.range.low;
  const int64_t span = weights.range.high - low;
  const int bits = span < 4 ? 2 : span < 16 ? 4 : 8;
  const DType storage = bits == 2 ? DType::U8 : bits == 4 ? DType::U16 : DType::U32;
  const auto join_fields = [&](FunctionRef<Expr(int)> code) {
    Expr word = code(0);
    for (int field = 1; field < kFields; ++field) word = word | code(field) << (field * bits);
    return word;
  };
  const std::optional<Expr> word =
      WarpLayout(product, GroupTile(plan).step, kFields)
          .pack(storage, cast(cast(weights.quantized, DType::I32) - low, DType::U32), join_fields);
  if (!word) return std::nullopt;
  plan.weight_bits = bits;
  plan.weight_block =
      quantization_block(product.depth, {weights.zero_point, weights.scale.value_or(1)});
  const Expr shift = cast(mod(product.depth, kFields) * bits, DType::U32);
  const Expr code = cast(cast(*word, DType::U32) >> shift & ((1 << bits) - 1), DType::I32);
  const Expr centred = code - (weights.zero_point - low);
  return weights.scale ? cast(centred, DType::F32) * *weights.scale : centred;
}

}  // namespace

Expr pack_for_warps(const Product& product, ProductPlan& plan) {
  const std::vector<Dim> loops =
      concatenated(concatenated(product.batch, product.taps), {product.depth, product.column});
  if (!is_constant(product.right) || !constant_extents(extents_of(loops))) return product.right;
  if (const std::optional<QuantizedOperand> weights = match_quantized(product.right))
    return pack_quantized(product, *weights, plan).value_or(product.right);
  const auto alone = [](FunctionRef<Expr(int)> weight) { return weight(0); };
  return WarpLayout(product, GroupTile(plan).step, 1)
      .pack(plan.right, product.right, alone)
      .value_or(product.right);
}

}  // namespace oj
