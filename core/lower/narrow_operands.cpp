#include "core/lower/narrow_operands.h"

#include "core/interpreter/constants.h"
#include "core/lower/lowering.h"
#include "core/lower/panels.h"

namespace oj {
namespace {

// Beyond this many terms, a sum of products of centred bytes could leave int32.
constexpr int64_t kLongestExactSum = 32768;

constexpr int kSignFlip = 128;

// A longer formula is not worth repeating in each of its readers.
constexpr int64_t kLargestDequantize = 16;

bool dequantizes_bytes(const Compute& compute) {
  if (!compute.is_simple() || compute.body().op() == Op::Load || compute.body()->has_reduction)
    return false;
  const std::optional<QuantizedOperand> operand = match_quantized(compute.body());
  return operand && operand->is_stored_bytes && compute.cost() <= kLargestDequantize;
}

bool is_all_zeros(const Expr& zero) {
  if (zero.op() != Op::Cast || zero[0].op() != Op::Load || !zero[0]->source.is_constant())
    return zero.is(0);
  const Tensor values = evaluate(zero[0]->source);
  return std::ranges::count(values.elements<uint8_t>(), 0) == values.size();
}

/// Whether constant `weights` keep the sum of any two neighbouring products with unsigned bytes
/// within 16 bits.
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

/// The sum of each column of the right operand, if that is constant.
std::optional<Expr> column_sums(const Product& product, const QuantizedOperand& right) {
  const std::vector<Dim> columns = concatenated(product.batch, {product.column});
  const Expr sum = reduce(Reduction::Sum, product.sum->ranges, right.centred());
  const std::optional<Value> sums = as_constant(tabulate(sum, columns));
  return sums ? std::optional(load_at(*sums, columns)) : std::nullopt;
}

}  // namespace

void inline_dequantize(Graph& graph) {
  ValueMap<Compute> dequantized;
  for (Node& node : graph.nodes) {
    auto* compute = node.as<Compute>();
    if (compute == nullptr || compute->dot()) continue;
    if (!dequantized.empty()) {
      *compute = compute->rewritten(Replacement(Op::Load, [&](const Expr& load) {
        const auto source = dequantized.find(load->source);
        return source == dequantized.end() ? load
                                           : inline_load(source->second, load).value_or(load);
      }));
    }
    if (dequantizes_bytes(*compute)) dequantized.emplace(compute->output(), *compute);
  }
}

void NarrowOperands::notice(const Compute& compute) {
  if (dequantizes_bytes(compute)) dequantized_.emplace(compute.output(), compute);
}

std::optional<NarrowOperands::Integers> NarrowOperands::as_integers(const Product& product) const {
  if (!dequantized_.contains(product.left->source)) return std::nullopt;
  const Compute& producer = dequantized_.at(product.left->source);
  const QuantizedOperand left = match_quantized(producer.body()).value();
  const auto computed = dequantized_.find(product.right->source);
  const std::optional<QuantizedOperand> right =
      match_quantized(computed == dequantized_.end()
                          ? product.right
                          : inline_load(computed->second, product.right).value_or(product.right));
  if (!right || !right->is_stored_bytes) return std::nullopt;

  // The scales have to come out of the sum.
  const std::vector<Dim> summed = concatenated(product.taps, {product.depth});
  const auto varies = [&](const Dim& k) { return right->scale.value().depends_on(k); };
  if (left.scale && (!(*left.scale)->variables.empty() || std::ranges::any_of(summed, varies) ||
                     oj::product(extents_of(summed)).range().high > kLongestExactSum)) {
    return std::nullopt;
  }
  return Integers{left, producer.stores.front().coordinates, *right};
}

std::optional<Expr> NarrowOperands::rewrite_window(const Expr& dot,
                                                   std::vector<Compute>& conversions) const {
  constexpr int64_t kMostExactTaps = (1 << 24) / (UINT8_MAX * UINT8_MAX);
  const Expr& input = dot[0][0];
  const Expr& weight = dot[0][1];
  const Shape window = map_to_vector(dot->ranges, [](const Range& range) { return range.end; });
  if (input.op() != Op::Load || !dequantized_.contains(input->source) || weight.op() != Op::Load ||
      !weight->source.is_constant() || product(window).range().high > kMostExactTaps)
    return std::nullopt;
  const Compute& producer = dequantized_.at(input->source);
  const QuantizedOperand bytes = match_quantized(producer.body()).value();
  const std::optional<QuantizedOperand> weights = match_quantized(weight);
  if (!weights || !bytes.zero_point->variables.empty() ||
      (bytes.scale && !(*bytes.scale)->variables.empty()))
    return std::nullopt;

  const Value& source = input->source;
  const Compute copy{producer.axes,
                     {{Value(bytes.quantized.dtype(), source.shape()),
                       producer.stores.front().coordinates, bytes.quantized}}};
  const std::optional<Value> same = reshape_source(conversions.emplace_back(copy));
  const Expr byte = load(same && same->shape() == source.shape() ? *same : copy.output(),
                         coordinates_of(input), mask_of(input));
  const Expr centred =
      cast(byte, DType::F32) - select(mask_of(input), cast(bytes.zero_point, DType::F32), 0);
  const Compute floats =
      Compute::of(Value(DType::F32, weight->source.shape()),
                  [&](const Coordinates& i) { return load_at(weight->source, i); });
  const Expr real = load(as_constant(floats).value(), coordinates_of(weight), mask_of(weight));
  const Expr sum = reduce(Reduction::Dot, dot->ranges, centred * real);
  return bytes.scale ? sum * *bytes.scale : cast(sum, DType::I32);
}

bool NarrowOperands::suits(const MicroKernel& kernel, const Product& product) const {
  if (product.left.op() != Op::Load || !product.left_is_direct()) return false;
  const std::optional<DepthGroups> groups = DepthGroups::of(product, kernel.group);
  if (!groups) return false;
  if (is_float(kernel.sum)) return product.sum.dtype() == kernel.sum && is_constant(product.right);
  const std::optional<Integers> operands = as_integers(product);
  if (!operands || byte_size(kernel.left) > 1) return operands.has_value();
  const QuantizedOperand& right = operands->right;
  return operands->left.zero_point->variables.empty() && right.quantized.dtype() == kernel.right &&
         is_all_zeros(right.zero_point) && column_sums(product, right) &&
         (!kernel.saturates ||
          pairs_cannot_saturate(groups->right(right.quantized), product, groups->depth()));
}

Value NarrowOperands::converted(const Product& product, const DepthGroups& groups, DType dtype,
                                const Coordinates& place, const Expr& element,
                                std::vector<Compute>& conversions) {
  const Shape& shape = groups.left_shape();
  const Value& original = product.left->source;
  Value& copy = copies_[std::tuple(original.id(), dtype, shape.back().hash())];
  if (copy) return copy;
  const Compute compute = Compute::of(Value(dtype, shape), [&](const Coordinates& i) {
    DimMap<Dim> point;
    for (size_t axis = 0; axis < i.size(); ++axis) point.emplace(place[axis], i[axis]);
    const Expr exists = shape == original.shape() ? true : Expr(i.back()) < original.shape().back();
    const Expr value = substitute_where(element, point, exists);
    return select(exists, value, Expr::integer(value.dtype(), 0));
  });
  conversions.push_back(compute);
  const std::optional<Value> source = reshape_source(compute);
  return copy = source && source->shape() == shape ? *source : compute.output();
}

Expr NarrowOperands::rewrite(const MicroKernel& kernel, const Product& product,
                             std::vector<Compute>& conversions) {
  const DepthGroups groups = DepthGroups::of(product, kernel.group).value();
  const auto left_as = [&](const Coordinates& place, const Expr& element) {
    return groups.left(converted(product, groups, kernel.left, place, element, conversions));
  };
  const auto dot = [&](const Expr& a, const Expr& b) {
    return reduce(Reduction::Dot, groups.ranges(),
                  cast(a, kernel.sum) * cast(groups.right(b), kernel.sum));
  };
  if (is_float(kernel.sum)) {
    const Coordinates place = make_coordinates(product.left->source.shape());
    return dot(left_as(place, load_at(product.left->source, place)), product.right);
  }

  const auto [left, place, right] = as_integers(product).value();
  const auto scaled = [&](const Expr& sum) {
    return left.scale ? cast(sum, DType::F32) * (*left.scale * right.scale.value()) : sum;
  };
  if (byte_size(kernel.left) > 1) {
    return scaled(dot(left_as(place, cast(left.centred(), kernel.left)),
                      cast(right.centred(), kernel.right)));
  }
  // Flipping the top bit moves a byte and its zero point into the range of the other sign.
  const int flip = left.quantized.dtype() == kernel.left ? 0 : kSignFlip;
  const Expr zero_point = left.zero_point + (kernel.left == DType::U8 ? flip : -flip);
  const Expr bytes = left_as(place, cast(cast(left.quantized, DType::U8) ^ flip, kernel.left));
  // Σ (a - z) w = Σ a w - z Σ w, for the zero point z. Padding holds z.
  const Expr sum =
      dot(select(mask_of(product.left), bytes, cast(zero_point, kernel.left)), right.quantized);
  return scaled(zero_point.is(0) ? sum : sum - zero_point * column_sums(product, right).value());
}

}  // namespace oj
