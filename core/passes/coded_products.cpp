#include "core/passes/coded_products.h"

#include <bit>

#include "core/passes/panels.h"
#include "core/passes/row_choice.h"

namespace oj {
namespace {

constexpr int kMantissaBits = 23;
constexpr int kWordBytes = 4;
constexpr int64_t kEveryByte = 0x01010101;

/// Rows' codes in words, and the scale and the sum of each block. A word takes one code from each
/// quarter of its block, so that packing them needs no shuffles.
class PackedRows {
 public:
  PackedRows(const Product& product, const CodedRows& rows) : quarter_(rows.block / kWordBytes) {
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
      bytes = bytes | (cast(at(rows.code, byte * quarter_ + word), DType::I32) & 0xff)
                          << (8 * byte);
    words_ = tabulate(bytes, {row, block, word});

    const Dim k = Dim::variable(rows.block);
    const Expr sum = reduce(Reduction::Sum, {Range::whole(k)}, cast(at(rows.code, k), DType::I32));
    const Value facts(DType::F32, {row.extent(), block.extent(), 2});
    facts_ = {{row, block},
              {{facts, {row, block, 0}, at(rows.scale, 0)},
               {facts, {row, block, 1}, cast(sum, DType::F32)}}};
  }

  std::vector<Compute> computes() const { return {words_, facts_}; }
  int64_t words_of_block() const { return quarter_; }

  Expr word(const Dim& row, const Dim& block, int64_t number) const {
    return load_at(words_.output(), {row, block, number});
  }
  Expr scale(const Dim& row, const Dim& block) const {
    return load_at(facts_.output(), {row, block, 0});
  }
  Expr sum(const Dim& row, const Dim& block) const {
    return load_at(facts_.output(), {row, block, 1});
  }

 private:
  int64_t quarter_;
  Compute words_;
  Compute facts_;
};

struct Layout {
  int64_t width;  ///< Of a panel.
  int64_t lanes;
  int64_t row_block = 0;  ///< If there is one, codes are in the order of PackedRows.
};

/// Codes in 32-bit words along the depth. The words of one vector's worth of columns follow each
/// other, so that a row of the product reads memory from end to end.
class Codes {
 public:
  Codes(const Product& product, const CodedWeights& weights, const Layout& layout)
      : bits_(weights.bits),
        row_block_(layout.row_block),
        blocks_(product.depth.extent().value() / weights.block),
        words_of_block_(weights.block / fields()),
        zeros_(weights.zero) {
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
  int planes() const { return fields() / kWordBytes; }
  int64_t blocks() const { return blocks_; }
  int64_t words_of_block() const { return words_of_block_; }

  Dim depth(const Dim& block, const Dim& word, int field) const {
    const Dim position = block * words_of_block_ + word;
    if (row_block_ == 0) return position * fields() + field;
    const int64_t words = row_block_ / fields();
    return floor_div(position, words) * row_block_ + field / planes() * (row_block_ / kWordBytes) +
           mod(position, words) * planes() + field % planes();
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

  /// `code - zero`. Under the right exponent a field, where it lies, is a float's units: that takes
  /// no conversion, and one shift for each word.
  Expr centred(const Coordinates& place, int field) const {
    const int half = field * bits_ / (kWordBits / 2) * (kWordBits / 2);
    const int position = field * bits_ - half;
    const auto base = static_cast<float>(1 << (kMantissaBits - position));
    const Expr bits = (load_at(words_, place) >> half) & (((1 << bits_) - 1) << position);
    return bitcast(bits | std::bit_cast<uint32_t>(base), DType::F32) - (zero(place) + base);
  }

 private:
  static Expr of_block(const Value& table, const Coordinates& place) {
    return load_at(table, {place[0], place[1], place[3]});
  }

  int bits_;
  int64_t row_block_;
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
              const Layout& layout)
      : stage_(stage),
        product_(product),
        width_(layout.width),
        lanes_(layout.lanes),
        rows_(oj::product(extents_of(product.rows))),
        panel_(make_coordinates({ceil_div(product.column.extent(), width_)}).front()),
        codes_(product, weights, layout) {}

  Strip in_floats() const {
    Strip strip{.tasks = variables_in({panel_})};
    if (are_few(rows_) != 0) multiply_while_decoding(strip);
    if (are_many(rows_) != 0) decode_and_multiply(strip);
    return strip;
  }

  /// A panel is one vector of the codes. Σ (code - zero) x is Σ code x less zero Σ x.
  Strip in_integers(const PackedRows& rows) const {
    const int64_t words = rows.words_of_block() / codes_.planes();
    const int64_t parts = codes_.words_of_block() / words;
    const Dim block = Dim::variable(codes_.blocks() * parts);
    const auto sum = [&](const Dim& row, const Dim& column) {
      const auto place = [&](int64_t word) {
        return Coordinates{panel_, floor_div(block, parts), mod(block, parts) * words + word,
                           column};
      };
      std::vector<Expr> pairs;
      for (int i = 0; i < rows.words_of_block(); ++i) {
        pairs.push_back(codes_.plane(place(i / codes_.planes()), i % codes_.planes()));
        pairs.push_back(rows.word(row, block, i));
      }
      const Expr centred = multiply_add(-codes_.zero(place(0)), rows.sum(row, block),
                                        cast(dot_codes(pairs), DType::F32));
      return reduce(Reduction::FusedSum, {Range::whole(block)},
                    centred * (codes_.scale(place(0)) * rows.scale(row, block)));
    };
    return {.tasks = variables_in({panel_}), .stages = {epilogue(sum)}};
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
      const Expr left = substitute(product_.left, point);
      const Expr right = codes_.centred(in_panel(i), field);
      word = word ? multiply_add(left, right, *word) : left * right;
    }
    const Expr block = reduce(Reduction::Sum, {Range::whole(i[2])}, word.value());
    const Expr sum =
        reduce(Reduction::FusedSum, {Range::whole(i[1])}, block * codes_.scale(in_panel(i)));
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

Strip multiply_coded(const Compute& stage, const Product& product, const CodedWeights& weights,
                     const Target& target) {
  // A last panel that is narrower gives them all a number of columns that only the run knows.
  const Dim all_columns = product.column.extent();
  int64_t width = panel_width(target, all_columns, DType::F32);
  if (all_columns.value() > width && !exact_div(all_columns, width))
    width = panel_width(target, Dim::symbol(""), DType::F32);
  return PanelStages(stage, product, weights, {width, target.lanes(DType::F32)}).in_floats();
}

ProductOfCodes multiply_codes(const Compute& stage, const Product& product,
                              const CodedWeights& weights, const CodedRows& rows,
                              const Target& target) {
  const PackedRows packed(product, rows);
  const int64_t width = widest_tile(target) / 2 * target.lanes(DType::I32);
  const PanelStages stages(stage, product, weights, {width, width, rows.block});
  return {packed.computes(), stages.in_integers(packed)};
}

}  // namespace oj
