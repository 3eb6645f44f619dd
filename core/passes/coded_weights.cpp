#include "core/passes/coded_weights.h"

#include <bit>
#include <cmath>

#include "core/interpreter/constants.h"
#include "core/passes/row_choice.h"

namespace oj {
namespace {

constexpr int kWordBits = 32;
constexpr int kMantissaBits = 23;
constexpr int64_t kLongestBlock = 256;

Expr without_widening(Expr number) {
  while (number.op() == Op::Cast && byte_size(number.dtype()) >= 4 && !is_float(number[0].dtype()))
    number = Expr(number[0]);
  return number;
}

/// The bounds of a number, if it is an integer of at most a byte.
std::optional<Interval> byte_range(const Expr& widened) {
  const Expr number = without_widening(widened);
  if (number.op() == Op::Constant) {
    const double value = cast(number, DType::F64)->real;
    if (std::abs(value) > UINT8_MAX || value != std::floor(value)) return std::nullopt;
    return Interval{static_cast<int64_t>(value), static_cast<int64_t>(value)};
  }
  if (number.dtype() != DType::U8 && number.dtype() != DType::I8) return std::nullopt;
  const Interval all =
      number.dtype() == DType::U8 ? Interval{0, UINT8_MAX} : Interval{INT8_MIN, INT8_MAX};
  const bool has_literal = number->operands.size() == 2 && number[1].op() == Op::Constant;
  const int64_t literal = has_literal ? number[1]->integer : -1;
  if (literal >= 0 && number.op() == Op::And) return Interval{0, literal};
  if (literal >= 0 && literal < 8 && number.op() == Op::ShiftRight)
    return Interval{all.low >> literal, all.high >> literal};
  return all;
}

/// The longest blocks of the depth within which none of `parameters` changes.
int64_t find_block(const Dim& depth, const std::vector<Expr>& parameters) {
  for (int64_t size = kLongestBlock; size > 1; size /= 2) {
    if (depth.extent().value() % size != 0) continue;
    const Dim within = Dim::variable(size);
    const Dim k = Dim::variable(depth.extent().value() / size) * size + within;
    const auto changes = [&](const Expr& x) {
      return substitute(x, {{depth, k}}).depends_on(within);
    };
    if (std::ranges::none_of(parameters, changes)) return size;
  }
  return 1;
}

/// Codes in 32-bit words along the depth. The words of one vector's worth of columns follow each
/// other, so that a row of the product reads memory from end to end.
class Codes {
 public:
  Codes(const Product& product, const CodedWeights& weights, int64_t padded_columns, int64_t lanes)
      : bits_(weights.bits),
        blocks_(product.depth.extent().value() / weights.block),
        words_of_block_(weights.block / fields()),
        zeros_(weights.zero) {
    const Dim vectors = padded_columns / lanes;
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
    scales_ = by_block(DType::F32, weights.scale);
    if (!zeros_->variables.empty()) stored_zeros_ = by_block(DType::I16, weights.zero);
    words_ = Value::deferred(Compute::of(
        Value(DType::U32, {vectors, blocks_, words_of_block_, lanes}), [&](const Coordinates& i) {
          Expr word = cast(0, DType::U32);
          for (int field = 0; field < fields(); ++field)
            word = word | at(weights.code, i, depth(i[1], i[2], field)) << (field * bits_);
          return word;
        }));
  }

  int fields() const { return kWordBits / bits_; }
  int64_t blocks() const { return blocks_; }
  int64_t words_of_block() const { return words_of_block_; }

  Dim depth(const Dim& block, const Dim& word, int field) const {
    return (block * words_of_block_ + word) * fields() + field;
  }

  /// `place` is a vector of columns, a block, a word and a lane.
  Expr scale(const Coordinates& place) const { return of_block(scales_, place); }

  /// `code - zero`. Under the right exponent a field, where it lies, is a float's units: that takes
  /// no conversion, and one shift for each word.
  Expr centred(const Coordinates& place, int field) const {
    const int half = field * bits_ / (kWordBits / 2) * (kWordBits / 2);
    const int position = field * bits_ - half;
    const auto base = static_cast<float>(1 << (kMantissaBits - position));
    const Expr bits = (load_at(words_, place) >> half) & (((1 << bits_) - 1) << position);
    const Expr zero = stored_zeros_ ? cast(of_block(stored_zeros_, place), DType::F32) : zeros_;
    return bitcast(bits | std::bit_cast<uint32_t>(base), DType::F32) - (zero + base);
  }

 private:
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

/// The stages that multiply by one panel of columns.
class PanelStages {
 public:
  PanelStages(const Compute& stage, const Product& product, const CodedWeights& weights,
              int64_t width, int64_t lanes)
      : stage_(stage),
        product_(product),
        width_(width),
        lanes_(lanes),
        rows_(oj::product(extents_of(product.rows))),
        panel_(make_coordinates({ceil_div(product.column.extent(), width)}).front()),
        codes_(product, weights, round_up(product.column.extent().value(), width), lanes) {}

  Strip strip() const {
    Strip strip{.tasks = variables_in({panel_})};
    if (are_few(rows_) != 0) multiply_while_decoding(strip);
    if (are_many(rows_) != 0) decode_and_multiply(strip);
    return strip;
  }

 private:
  /// Variables for a vector of the panel, a block, a word and a lane.
  Coordinates make_place() const {
    return map_to_vector(Shape{width_ / lanes_, codes_.blocks(), codes_.words_of_block(), lanes_},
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

  void multiply_while_decoding(Strip& strip) const {
    const Coordinates i = make_place();
    const Dim row = Dim::variable(rows_);
    DimMap<Dim> point = split_position(row, product_.rows);
    std::optional<Expr> word;
    for (int field = 0; field < codes_.fields(); ++field) {
      point[product_.depth] = codes_.depth(i[1], i[2], field);
      const Expr term = substitute(product_.left, point) * codes_.centred(in_panel(i), field);
      word = word ? *word + term : term;
    }
    const Expr block = reduce(Reduction::Sum, {Range::whole(i[2])}, word.value());
    const Expr sum =
        reduce(Reduction::Sum, {Range::whole(i[1])}, block * codes_.scale(in_panel(i)));
    const Value sums = strip.locals.emplace_back(DType::F32, Shape{kFewRows, width_});
    const Compute multiply{{row, i[0], i[3]}, {{sums, {row, i[0] * lanes_ + i[3]}, sum}}};
    const auto stored = [&](const Dim& r, const Dim& column) { return load_at(sums, {r, column}); };
    strip.stages.push_back(only_if(are_few(rows_), multiply));
    strip.stages.push_back(only_if(are_few(rows_), epilogue(stored)));
  }

  void decode_and_multiply(Strip& strip) const {
    const Dim& depth = product_.depth;
    const Value decoded = strip.locals.emplace_back(DType::F32, Shape{depth.extent(), width_});
    const Coordinates i = make_place();
    Compute decode{{i[1], i[0], i[2], i[3]}};
    for (int field = 0; field < codes_.fields(); ++field) {
      decode.stores.push_back({decoded,
                               {codes_.depth(i[1], i[2], field), i[0] * lanes_ + i[3]},
                               codes_.centred(in_panel(i), field) * codes_.scale(in_panel(i))});
    }
    const auto sum = [&](const Dim&, const Dim& column) {
      return reduce(Reduction::Dot, product_.sum->ranges,
                    product_.left * load_at(decoded, {depth, column}));
    };
    strip.stages.push_back(only_if(are_many(rows_), decode));
    strip.stages.push_back(only_if(are_many(rows_), epilogue(sum)));
  }

  const Compute& stage_;
  const Product& product_;
  int64_t width_;
  int64_t lanes_;
  Dim rows_;
  Dim panel_;
  Codes codes_;
};

}  // namespace

std::optional<CodedWeights> find_coded_weights(const Product& product) {
  const Expr& right = product.right;
  if (product.sum.dtype() != DType::F32 || !product.taps.empty() || !product.batch.empty() ||
      right.op() != Op::Load || right->source.dtype() != DType::F32 || !is_constant(right)) {
    return std::nullopt;
  }
  const Compute* recipe = right->source.recipe();
  const auto formula = recipe && recipe->is_simple() ? inline_load(*recipe, right) : std::nullopt;
  if (!formula || formula->op() != Op::Mul) return std::nullopt;
  const Expr centred = without_widening((*formula)[0]);
  const bool has_zero = centred.op() == Op::Sub && byte_size(centred.dtype()) == 4;
  const Expr code = has_zero ? centred[0] : centred;
  const Expr zero = has_zero ? centred[1] : 0;
  const std::optional<Interval> range = byte_range(code);
  if (!range || !byte_range(zero) || centred.dtype() == DType::U32) return std::nullopt;

  const auto span = static_cast<uint64_t>(range->high - range->low);
  const int bits = span < 4 ? 2 : span < 16 ? 4 : 8;
  const int64_t block = find_block(product.depth, {zero, (*formula)[1]});
  if (block * bits < kWordBits) return std::nullopt;
  return CodedWeights{cast(cast(without_widening(code), DType::I32) - range->low, DType::U32),
                      cast(zero, DType::F32) - range->low, (*formula)[1], bits, block};
}

Strip multiply_coded(const Compute& stage, const Product& product, const CodedWeights& weights,
                     const Target& target) {
  // A last panel that is narrower gives them all a number of columns that only the run knows.
  const Dim all_columns = product.column.extent();
  int64_t width = panel_width(target, all_columns, DType::F32);
  if (all_columns.value() > width && !exact_div(all_columns, width))
    width = panel_width(target, Dim::symbol(""), DType::F32);
  return PanelStages(stage, product, weights, width, target.lanes(DType::F32)).strip();
}

}  // namespace oj
