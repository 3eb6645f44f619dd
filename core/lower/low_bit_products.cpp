#include "core/lower/low_bit_products.h"

#include <bit>

#include "core/interpreter/constants.h"
#include "core/lower/accuracy.h"
#include "core/lower/combine_loads.h"
#include "core/lower/panels.h"
#include "core/lower/plan_costs.h"

namespace oj {
namespace {

using enum ProductPlan::Algorithm;

// Weights are packed into words of this size, and a block fills at least one.
constexpr int kWordBits = 32;
constexpr int kMantissaBits = 23;
constexpr int kWordBytes = 4;
constexpr int64_t kEveryByte = 0x01010101;

// What one `dot_bytes` takes.
constexpr int64_t kLongestDot = 32;

/// Each result takes two registers: its sum within a block, and its total. They get half of all.
RegisterTile blockwise_tile(const Target& target) { return {target.vector_registers / 8, 2}; }

/// The right operand as `(value - zero_point) * scale`.
struct LowBitWeights {
  Expr value;       ///< A u32 below 2 to the power `bits`.
  Expr zero_point;  ///< A whole f32.
  Expr scale;
  int bits;
  int64_t block;
};

std::optional<LowBitWeights> low_bit_weights(const Product& product) {
  if (product.sum.dtype() != DType::F32 || !product.taps.empty() || !product.batch.empty() ||
      product.right.op() != Op::Load || !is_constant(product.right) ||
      !constant_extents(extents_of({product.depth, product.column}))) {
    return std::nullopt;
  }
  const std::optional<QuantizedOperand> right = match_quantized(product.right);
  if (!right) return std::nullopt;
  const auto [low, high] = right->range;
  const int bits = high - low < 4 ? 2 : high - low < 16 ? 4 : 8;
  const Expr scale = right->scale.value();
  const int64_t block = quantization_block(product.depth, {right->zero_point, scale});
  if (block * bits < kWordBits) return std::nullopt;
  return LowBitWeights{cast(cast(right->quantized, DType::I32) - low, DType::U32),
                       cast(right->zero_point, DType::F32) - low, scale, bits, block};
}

/// The left operand as `value * scale`.
struct Int8Rows {
  Expr value;
  Expr scale;
  int64_t block;  ///< Of the depth, with one scale. It divides the weights' own.
};

std::optional<Int8Rows> int8_rows(const Product& product, const LowBitWeights& weights) {
  const std::optional<QuantizedOperand> left = match_quantized(product.left);
  if (!left || left->quantized.dtype() != DType::I8 || !left->zero_point.is(0)) return std::nullopt;
  const Expr scale = left->scale.value();
  const int64_t block = std::min(quantization_block(product.depth, {scale}), weights.block);
  if (block * weights.bits < kWordBits) return std::nullopt;
  return Int8Rows{left->quantized, scale, std::min(block, kLongestDot)};
}

Compute only_if(const Dim& condition, Compute stage) {
  stage.condition = condition;
  return stage;
}

/// The left operand's bytes in words, and the scale and the sum of each block. A word takes one
/// byte from each quarter of its block, so that packing them needs no shuffles.
class PackedRows {
 public:
  PackedRows(const Product& product, const Int8Rows& rows) : quarter_(rows.block / kWordBytes) {
    const Dim row = Dim::variable(oj::product(extents_of(product.rows)));
    const Dim block = Dim::variable(product.depth.extent().value() / rows.block);
    const auto at = [&](const Expr& formula, const Dim& k) {
      DimMap<Dim> point = split_position(row, product.rows);
      point.emplace(product.depth, block * rows.block + k);
      return substitute(formula, point);
    };
    const Dim word = Dim::variable(quarter_);
    Expr bytes = cast(0, DType::I32);
    for (int byte = 0; byte < kWordBytes; ++byte)
      bytes = bytes | (cast(at(rows.value, byte * quarter_ + word), DType::I32) & 0xff)
                          << (8 * byte);
    words_ = tabulate(bytes, {row, block, word});

    const Dim k = Dim::variable(rows.block);
    const Expr sum = reduce(Reduction::Sum, {Range::whole(k)}, cast(at(rows.value, k), DType::I32));
    const Value scales_and_sums(DType::F32, {row.extent(), block.extent(), 2});
    scales_and_sums_ = {{row, block},
                        {{scales_and_sums, {row, block, 0}, at(rows.scale, 0)},
                         {scales_and_sums, {row, block, 1}, cast(sum, DType::F32)}}};
  }

  std::vector<Compute> computes() const { return {words_, scales_and_sums_}; }
  int64_t words_of_block() const { return quarter_; }

  Expr word(const Dim& row, const Dim& block, int64_t number) const {
    return load_at(words_.output(), {row, block, number});
  }
  Expr scale(const Dim& row, const Dim& block) const {
    return load_at(scales_and_sums_.output(), {row, block, 0});
  }
  Expr sum(const Dim& row, const Dim& block) const {
    return load_at(scales_and_sums_.output(), {row, block, 1});
  }

 private:
  int64_t quarter_;
  Compute words_;
  Compute scales_and_sums_;
};

struct Layout {
  int64_t width;  ///< Of a panel.
  int64_t lanes;
  bool converts_f16;
  int64_t row_block = 0;  ///< If there is one, weights are in the order of PackedRows.
};

/// The weights in 32-bit words along the depth. The words of one vector's worth of columns follow
/// each other, so that a row of the product reads memory from end to end.
class PackedWeights {
 public:
  PackedWeights(const Product& product, const LowBitWeights& weights, const Layout& layout)
      : bits_(weights.bits),
        blocks_(product.depth.extent().value() / weights.block),
        words_of_block_(weights.block / fields()),
        zeros_(weights.zero_point) {
    const int64_t lanes = layout.lanes;
    const Dim vectors = round_up(product.column.extent().value(), layout.width) / lanes;
    const auto at = [&](const Expr& formula, const Coordinates& i, const Dim& k) {
      const Dim column = i.front() * lanes + i.back();
      const Expr exists = Expr(column) < product.column.extent();
      const DimMap<Dim> point{{product.column, column}, {product.depth, k}};
      return select(exists, substitute_where(formula, point, exists), 0);
    };
    const auto by_block = [&](DType dtype, const Expr& formula) {
      return Value::deferred(
          Compute::of(Value(dtype, {vectors, blocks_, lanes}),
                      [&](const Coordinates& i) { return at(formula, i, i[1] * weights.block); }));
    };
    const bool has_f16_scales = layout.converts_f16 && is_exact_in_f16(weights.scale);
    scales_ = by_block(has_f16_scales ? DType::F16 : DType::F32, weights.scale);
    if (!zeros_->variables.empty()) stored_zeros_ = by_block(DType::I16, weights.zero_point);
    const auto in_depth_order = [&](const Coordinates& i) {
      Expr word = cast(0, DType::U32);
      for (int field = 0; field < fields(); ++field)
        word = word | at(weights.value, i, depth(i[1], i[2], field)) << (field * bits_);
      return combine_loads(word).value_or(word);
    };
    const Shape shape{vectors, blocks_, words_of_block_, lanes};
    words_ = Value::deferred(Compute::of(Value(DType::U32, shape), in_depth_order));
    if (layout.row_block > 0) words_ = in_order_of_rows(words_, layout.row_block);
  }

  int fields() const { return kWordBits / bits_; }
  int planes() const { return fields() / kWordBytes; }
  int64_t blocks() const { return blocks_; }
  int64_t words_of_block() const { return words_of_block_; }

  Dim depth(const Dim& block, const Dim& word, int field) const {
    return (block * words_of_block_ + word) * fields() + field;
  }

  /// `place` is a vector of columns, a block, a word and a lane.
  Expr scale(const Coordinates& place) const { return of_block(scales_, place); }
  Expr zero(const Coordinates& place) const {
    return stored_zeros_ ? cast(of_block(stored_zeros_, place), DType::F32) : zeros_;
  }

  /// The same field of each of a word's bytes.
  Expr plane(const Coordinates& place, int number) const {
    const Expr shifted = load_at(words_, place) >> (number * bits_);
    return cast(shifted & (((1 << bits_) - 1) * kEveryByte), DType::I32);
  }

  /// `weight - zero point`. The field is masked in place and given the exponent that makes its
  /// lowest bit worth 1. That needs no int-to-float conversion, and one shift for each word.
  Expr centred(const Coordinates& place, int field) const {
    const int half = field * bits_ / (kWordBits / 2) * (kWordBits / 2);
    const int position = field * bits_ - half;
    const auto base = static_cast<float>(1 << (kMantissaBits - position));
    const Expr bits = (load_at(words_, place) >> half) & (((1 << bits_) - 1) << position);
    return bitcast(bits | std::bit_cast<uint32_t>(base), DType::F32) - (zero(place) + base);
  }

 private:
  /// Each word takes one byte from each quarter of a block of the rows, as PackedRows' words do.
  Value in_order_of_rows(const Value& words, int64_t row_block) const {
    const int64_t group = row_block / fields();
    return Value::deferred(Compute::of(Value(DType::U32, words.shape()), [&](Coordinates i) {
      const Dim first = floor_div(i[2], group) * group;
      const Dim within = i[2] - first;
      Expr word = cast(0, DType::U32);
      for (int byte = 0; byte < kWordBytes; ++byte) {
        const Dim source = byte * group + within;
        i[2] = first + floor_div(source, kWordBytes);
        const Expr shift = cast(mod(source, kWordBytes) * 8, DType::U32);
        word = word | (load_at(words, i) >> shift & 0xff) << (8 * byte);
      }
      return word;
    }));
  }

  static Expr of_block(const Value& table, const Coordinates& place) {
    return load_at(table, {place[0], place[1], place[3]});
  }

  int bits_;
  int64_t blocks_;
  int64_t words_of_block_;
  Expr zeros_;
  Value stored_zeros_;
  Value scales_;
  Value words_;
};

/// `dot_bytes` for any weights. Whole bytes go in two halves, unless the micro-kernel takes them as
/// they are: unsigned, and without saturating.
Expr sum_of_products(const std::vector<Expr>& pairs, const PlanRef& plan) {
  const MicroKernel& kernel = *plan->micro_kernel;
  if (plan->weight_bits < 8 || (kernel.left == DType::U8 && !kernel.saturates))
    return dot_bytes(pairs, plan);
  const auto half = [&](int shift) {
    std::vector<Expr> nibbles = pairs;
    for (size_t i = 0; i < pairs.size(); i += 2)
      nibbles[i] = (pairs[i] >> shift) & (0xf * kEveryByte);
    return dot_bytes(nibbles, plan);
  };
  return half(0) + (half(4) << 4);
}

/// The stages that multiply by one panel of columns.
class PanelStages {
 public:
  PanelStages(const Compute& stage, const Product& product, const LowBitWeights& weights,
              const Layout& layout)
      : stage_(stage),
        product_(product),
        width_(layout.width),
        lanes_(layout.lanes),
        rows_(oj::product(extents_of(product.rows))),
        panel_(make_coordinates({ceil_div(product.column.extent(), width_)}).front()),
        weights_(product, weights, layout) {}

  Strip in_floats(const Target& target) const {
    Strip strip{.tasks = variables_in({panel_})};
    if (suits_gemv(rows_) != 0) add_gemv(strip);
    if (suits_gemm(rows_) != 0) add_gemm(strip, target);
    return strip;
  }

  /// Σ (w - z) x = Σ w x - z Σ x, for the zero point z.
  Strip in_integers(const PackedRows& rows) const {
    const PlanRef& plan = product_.sum->plan;
    const int64_t words = rows.words_of_block() / weights_.planes();
    const int64_t parts = weights_.words_of_block() / words;
    const Dim block = Dim::variable(weights_.blocks() * parts);
    const auto sum = [&](const Dim& row, const Dim& column) {
      const auto place = [&](int64_t word) {
        return Coordinates{panel_, floor_div(block, parts), mod(block, parts) * words + word,
                           column};
      };
      std::vector<Expr> pairs;
      for (int i = 0; i < rows.words_of_block(); ++i) {
        pairs.push_back(weights_.plane(place(i / weights_.planes()), i % weights_.planes()));
        pairs.push_back(rows.word(row, block, i));
      }
      const Expr centred = multiply_add(-weights_.zero(place(0)), rows.sum(row, block),
                                        cast(sum_of_products(pairs, plan), DType::F32));
      return reduce(Reduction::FusedSum, {Range::whole(block)},
                    centred * (weights_.scale(place(0)) * rows.scale(row, block)), plan);
    };
    return {.tasks = variables_in({panel_}), .stages = {epilogue(sum)}};
  }

 private:
  /// Variables for a vector of the panel, a block, a word and a lane.
  Coordinates make_place() const {
    return map_to_vector(
        Shape{width_ / lanes_, weights_.blocks(), weights_.words_of_block(), lanes_},
        Dim::variable);
  }

  Coordinates in_panel(Coordinates place) const {
    place.front() += panel_ * (width_ / lanes_);
    return place;
  }

  /// The product's own stores, with `sum(row, column)` for the columns of the panel.
  Compute epilogue(FunctionRef<Expr(const Dim&, const Dim&)> sum) const {
    const Dim all = product_.column.extent();
    const Dim column =
        Dim::variable(exact_div(all, width_) ? width_ : min(all - panel_ * width_, width_));
    const Dim row = Dim::variable(rows_);
    DimMap<Dim> point = split_position(row, product_.rows);
    point.emplace(product_.column, panel_ * width_ + column);
    return {{row, column},
            replace_dot(stage_, sum(row, column)).rewritten(Substitution(point)).stores};
  }

  void add_gemv(Strip& strip) const {
    const Coordinates i = make_place();
    const Dim row = Dim::variable(rows_);
    DimMap<Dim> point = split_position(row, product_.rows);
    std::optional<Expr> word;
    for (int field = 0; field < weights_.fields(); ++field) {
      point[product_.depth] = weights_.depth(i[1], i[2], field);
      const Expr left = substitute(product_.left, point);
      const Expr right = weights_.centred(in_panel(i), field);
      word = word ? multiply_add(left, right, *word) : left * right;
    }
    const Expr block = reduce(Reduction::Sum, {Range::whole(i[2])}, word.value());
    ProductPlan plan = *product_.sum->plan;
    plan.algorithm = Gemv;
    plan.tile.rows = 1;
    plan.block_tiles = 0;
    const Expr sum =
        reduce(Reduction::FusedSum, {Range::whole(i[1])}, block * weights_.scale(in_panel(i)),
               std::make_shared<ProductPlan>(plan));
    const Value sums = strip.locals.emplace_back(DType::F32, Shape{kGemvRows, width_});
    const Compute multiply{{row, i[0], i[3]}, {{sums, {row, i[0] * lanes_ + i[3]}, sum}}};
    const auto stored = [&](const Dim& r, const Dim& column) { return load_at(sums, {r, column}); };
    strip.stages.push_back(only_if(suits_gemv(rows_), multiply));
    strip.stages.push_back(only_if(suits_gemv(rows_), epilogue(stored)));
  }

  void add_gemm(Strip& strip, const Target& target) const {
    const Dim& depth = product_.depth;
    const Value dequantized = strip.locals.emplace_back(DType::F32, Shape{depth.extent(), width_});
    const Coordinates i = make_place();
    Compute dequantize{{i[1], i[0], i[2], i[3]}};
    for (int field = 0; field < weights_.fields(); ++field) {
      dequantize.stores.push_back(
          {dequantized,
           {weights_.depth(i[1], i[2], field), i[0] * lanes_ + i[3]},
           weights_.centred(in_panel(i), field) * weights_.scale(in_panel(i))});
    }
    ProductPlan plan = *product_.sum->plan;
    plan.algorithm = Gemm;
    plan = with_tile(plan, plan.tile.vectors, {.depth = depth.extent(), .columns = width_}, target);
    const auto sum = [&](const Dim&, const Dim& column) {
      return reduce(Reduction::Dot, product_.sum->ranges,
                    product_.left * load_at(dequantized, {depth, column}),
                    std::make_shared<ProductPlan>(plan));
    };
    strip.stages.push_back(only_if(suits_gemm(rows_), dequantize));
    strip.stages.push_back(only_if(suits_gemm(rows_), epilogue(sum)));
  }

  const Compute& stage_;
  const Product& product_;
  int64_t width_;
  int64_t lanes_;
  Dim rows_;
  Dim panel_;
  PackedWeights weights_;
};

}  // namespace

std::vector<ProductPlan> list_low_bit_plans(const Product& product, const Target& target) {
  const std::optional<LowBitWeights> weights = low_bit_weights(product);
  if (!weights) return {};
  ProductPlan plan = unpacked_plan(product.sum, target);
  plan.weight_bits = weights->bits;
  plan.weight_block = weights->block;

  std::vector<ProductPlan> plans;
  const bool has_int8_rows = int8_rows(product, *weights).has_value();
  for (const MicroKernel& kernel : micro_kernels()) {
    if (!has_int8_rows || kernel.right != DType::I8 || kernel.group != kWordBytes ||
        kernel.is_amx() || kernel.rate(target) == 0)
      continue;
    ProductPlan& integer = plans.emplace_back(plan);
    integer.algorithm = BlockwiseInteger;
    integer.micro_kernel = &kernel;
    integer.left = kernel.right;
    integer.right = kernel.left;
    integer.sum = kernel.sum;
    integer.tile = blockwise_tile(target);
    integer.panel_width = int64_t{integer.tile.vectors} * target.lanes(kernel.sum);
  }
  if (!plans.empty()) return plans;

  // Each panel is a task with the same code, so a narrower last one costs as much as the others.
  plan.algorithm = WeightOnly;
  plans = list_tilings(plan, MatrixSizes::of(product), target);
  const int64_t columns = product.column.extent().value();
  std::erase_if(plans, [&](const ProductPlan& each) {
    return each.tile.vectors > 2 && columns > each.panel_width && columns % each.panel_width != 0;
  });
  return plans;
}

Strip lower_weight_only(const Compute& stage, const Product& product, const Target& target) {
  const Layout layout{product.sum->plan->panel_width, target.lanes(DType::F32),
                      target.converts_f16()};
  return PanelStages(stage, product, low_bit_weights(product).value(), layout).in_floats(target);
}

BlockwiseProduct lower_blockwise_integer(const Compute& stage, const Product& product,
                                         const Target& target) {
  const LowBitWeights weights = low_bit_weights(product).value();
  const Int8Rows rows = int8_rows(product, weights).value();
  const PackedRows packed(product, rows);
  const int64_t width = product.sum->plan->panel_width;
  const PanelStages stages(stage, product, weights,
                           {width, width, target.converts_f16(), rows.block});
  return {packed.computes(), stages.in_integers(packed)};
}

}  // namespace oj
