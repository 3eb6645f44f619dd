#include "core/interpreter/constants.h"
#include "core/passes/grouping.h"
#include "core/passes/panels.h"
#include "core/passes/pass_list.h"

namespace oj {
namespace {

// Beyond this many terms, a sum of products of centred bytes could leave int32.
constexpr int64_t kLongestExactSum = 32768;

constexpr int kSignFlip = 128;

/// A number of the form (code - zero) * scale, where the code is a byte in memory.
struct Quantized {
  Expr code;
  Expr zero;
  std::optional<Expr> scale;  ///< Absent if the number is an int32.

  Expr centred() const { return cast(code, DType::I32) - zero; }
};

std::optional<Quantized> match_quantized(Expr number) {
  // Padding holds the zero point.
  if (number.op() == Op::Select && number[2].is(0)) {
    std::optional<Quantized> inside = match_quantized(number[1]);
    if (!inside || !inside->zero->variables.empty()) return std::nullopt;
    inside->code = select(number[0], inside->code, cast(inside->zero, inside->code.dtype()));
    return inside;
  }
  std::optional<Expr> scale;
  if (number.dtype() == DType::F32) {
    scale = number.op() == Op::Mul ? number[1] : cast(1, DType::F32);
    if (number.op() == Op::Mul) number = Expr(number[0]);
    if (number.op() != Op::Cast) return std::nullopt;
    number = Expr(number[0]);
  }
  const bool has_zero = number.op() == Op::Sub;
  const Expr widened = has_zero ? number[0] : number;
  if (number.dtype() != DType::I32 || widened.op() != Op::Cast || widened[0].op() != Op::Load)
    return std::nullopt;
  const DType stored = widened[0]->source.dtype();
  const Expr zero = has_zero ? number[1] : cast(0, DType::I32);
  const bool zero_is_a_byte =
      zero.op() == Op::Cast ? zero[0].dtype() == stored
                            : zero.op() == Op::Constant &&
                                  cast(cast(zero, widened[0].dtype()), DType::I32).same_as(zero);
  if ((stored != DType::U8 && stored != DType::I8) || !zero_is_a_byte) return std::nullopt;
  return Quantized{widened[0], zero, scale};
}

bool is_all_zeros(const Expr& zero) {
  if (zero.op() != Op::Cast || zero[0].op() != Op::Load || !zero[0]->source.is_constant())
    return zero.is(0);
  const Tensor values = evaluate(zero[0]->source);
  return std::ranges::count(values.elements<uint8_t>(), 0) == values.size();
}

/// Without VNNI, the products of two neighbouring bytes are added in 16 bits, with saturation.
/// Whether constant `weights` leave no pair of unsigned bytes that could reach it.
bool pairs_cannot_saturate(const Expr& weights, const Product& product, const Dim& depth) {
  const Dim pair = Dim::variable(floor_div(depth.extent(), 2));
  const auto member = [&](int which) {
    return cast(substitute(weights, {{depth, 2 * pair + which}}), DType::I16);
  };
  const Expr largest = reduce(Reduction::Max, whole_ranges(concatenated(product.taps, {pair})),
                              abs(member(0) + member(1)));
  const auto by_column =
      as_constant(tabulate(largest, concatenated(product.batch, {product.column})));
  return by_column && std::ranges::all_of(evaluate(*by_column).integers(),
                                          [](int64_t sum) { return sum * UINT8_MAX <= INT16_MAX; });
}

class Narrower {
 public:
  explicit Narrower(const PassOptions& options) : options_(options) {}

  std::vector<Node> take() { return std::move(nodes_); }

  void add(Node node) {
    if (auto* compute = node.as<Compute>()) {
      origins_ = node.origins;
      if (const std::optional<Product> product = find_product(*compute)) {
        std::optional<Expr> sum = in_integers(*product);
        if (!sum && options_.bf16_products) sum = in_bf16(*product);
        if (sum) *compute = replace_dot(*compute, *sum);
      } else if (!compute->dot()) {
        *compute = without_dequantized(*compute);
        if (compute->is_simple() && match_quantized(compute->body()))
          quantized_.emplace(compute->output(), *compute);
      }
    }
    nodes_.push_back(std::move(node));
  }

 private:
  /// Reading a byte and converting it is faster than reading the converted number.
  Compute without_dequantized(const Compute& compute) const {
    if (quantized_.empty()) return compute;
    return compute.rewritten(Replacement(Op::Load, [&](const Expr& load) {
      const auto source = quantized_.find(load->source);
      return source == quantized_.end() ? load : inline_load(source->second, load).value_or(load);
    }));
  }

  /// The left operand from a copy of its source that holds `element`, a formula of `coordinates`,
  /// as `dtype`. Products that read the same source share the copy.
  Expr converted(const Product& product, const Grouping& grouping, DType dtype,
                 const Coordinates& coordinates, const Expr& element) {
    const Shape& shape = grouping.left_shape();
    const Value& original = product.left->source;
    Value& copy = copies_[std::tuple(original.id(), dtype, shape.back().hash())];
    if (!copy) {
      const Compute compute = Compute::of(Value(dtype, shape), [&](const Coordinates& i) {
        DimMap<Dim> point;
        for (size_t axis = 0; axis < i.size(); ++axis) point.emplace(coordinates[axis], i[axis]);
        const Expr exists =
            shape == original.shape() ? true : Expr(i.back()) < original.shape().back();
        const Expr value = substitute_where(element, point, exists);
        return select(exists, value, Expr::integer(value.dtype(), 0));
      });
      const std::optional<Value> source = reshape_source(compute);
      copy = source && source->shape() == shape ? *source : compute.output();
      nodes_.push_back({.operation = compute, .origins = origins_});
    }
    return grouping.left(copy);
  }

  std::optional<Expr> in_integers(const Product& product) {
    if (product.left.op() != Op::Load || !product.left_is_direct() ||
        !quantized_.contains(product.left->source))
      return std::nullopt;
    const Compute& producer = quantized_.at(product.left->source);
    const Coordinates& place = producer.stores.front().coordinates;
    const std::vector<Dim> summed = concatenated(product.taps, {product.depth});
    const auto varies = [&](const Expr& expr) {
      return std::ranges::any_of(summed, [&](const Dim& k) { return expr.depends_on(k); });
    };
    const Quantized left = match_quantized(producer.body()).value();
    const std::optional<Quantized> right = match_quantized(right_formula(product));
    const bool sum_fits =
        !left.scale || oj::product(extents_of(summed)).range().high <= kLongestExactSum;
    if (!right || !sum_fits || (left.scale && !(*left.scale)->variables.empty()) ||
        (right->scale && varies(*right->scale)))
      return std::nullopt;

    const auto dot = [&](const Grouping& grouping, const Expr& a, const Expr& b) {
      return reduce(Reduction::Dot, grouping.ranges(),
                    cast(a, DType::I32) * cast(grouping.right(b), DType::I32));
    };
    const auto scaled = [&](const Expr& sum) {
      return left.scale ? cast(sum, DType::F32) * (*left.scale * right->scale.value()) : sum;
    };
    const std::optional<Grouping> bytes = Grouping::of(product, DType::U8, options_.target);
    const bool are_bytes =
        bytes && left.zero->variables.empty() && right->code.dtype() == DType::I8 &&
        is_all_zeros(right->zero) &&
        (options_.target.has_vnni() ||
         pairs_cannot_saturate(bytes->right(right->code), product, bytes->depth()));
    const std::vector<Dim> columns = concatenated(product.batch, {product.column});
    const Expr column_sum = reduce(Reduction::Sum, product.sum->ranges, right->centred());
    const auto column_sums = are_bytes ? as_constant(tabulate(column_sum, columns)) : std::nullopt;
    if (bytes && column_sums) {
      // Σ (a - zero) w is Σ a w less zero Σ w, with the padding holding the zero point.
      const int shift = left.code.dtype() == DType::I8 ? kSignFlip : 0;
      const Expr zero = left.zero + shift;
      const Expr code =
          converted(product, *bytes, DType::U8, place, cast(left.code, DType::U8) ^ shift);
      const Expr sum =
          dot(*bytes, select(mask_of(product.left), code, cast(zero, DType::U8)), right->code);
      return scaled(zero.is(0) ? sum : sum - zero * load_at(*column_sums, columns));
    }
    const std::optional<Grouping> words = Grouping::of(product, DType::I16, options_.target);
    if (!words) return std::nullopt;
    return scaled(
        dot(*words, converted(product, *words, DType::I16, place, cast(left.centred(), DType::I16)),
            cast(right->centred(), DType::I16)));
  }

  /// The right operand in terms of what it was dequantised from.
  Expr right_formula(const Product& product) const {
    const Expr& right = product.right;
    if (right.op() != Op::Load) return right;
    const auto computed = quantized_.find(right->source);
    const Compute* producer =
        computed == quantized_.end() ? right->source.recipe() : &computed->second;
    return producer != nullptr && producer->is_simple()
               ? inline_load(*producer, right).value_or(right)
               : right;
  }

  std::optional<Expr> in_bf16(const Product& product) {
    const Expr& left = product.left;
    if (product.sum.dtype() != DType::F32 || left.op() != Op::Load || !product.left_is_direct() ||
        !is_constant(product.right)) {
      return std::nullopt;
    }
    const std::optional<Grouping> pairs = Grouping::of(product, DType::BF16, options_.target);
    if (!pairs) return std::nullopt;
    const Coordinates place = make_coordinates(left->source.shape());
    const Expr halves =
        converted(product, *pairs, DType::BF16, place, load_at(left->source, place));
    return reduce(Reduction::Dot, pairs->ranges(), halves * pairs->right(product.right));
  }

  const PassOptions& options_;
  std::vector<Node> nodes_;
  std::vector<std::string> origins_;
  ValueMap<Compute> quantized_;  // The Computes that centre or dequantise bytes.
  std::map<std::tuple<uint64_t, DType, uint64_t>, Value> copies_;
};

}  // namespace

void narrow_products(Graph& graph, const PassOptions& options) {
  Narrower narrower(options);
  for (Node& node : graph.nodes) narrower.add(std::move(node));
  graph.nodes = narrower.take();
}

}  // namespace oj
