#include "core/lower/accuracy.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <ranges>
#include <set>

#include "core/interpreter/constants.h"
#include "core/ir/stored_bytes.h"
#include "core/lower/panels.h"

namespace oj {
namespace {

// Of each filter, the taps of this many channels are looked at.
constexpr int64_t kSampledChannels = 4;

constexpr double kLargestF16 = 65504;
constexpr double kLeastNormalF16 = 0x1p-14;

bool is_designed(std::span<const float> weights) {
  std::set<float> sizes;
  size_t count = 0;
  for (const float weight : weights) {
    if (weight == 0 || std::isnan(weight)) continue;
    sizes.insert(std::abs(weight));
    ++count;
  }
  const auto is_whole = [](float size) { return size == std::floor(size); };
  return count > 0 && (2 * sizes.size() <= count || std::ranges::all_of(sizes, is_whole));
}

/// Whether `compute` tests floats for equality or gives the truth of a comparison, so that the last
/// bit of a number can change its result by much.
bool compares_exactly(const Compute& compute) {
  // Tests for NaN and the infinities do not depend on rounding.
  const auto is_exact = [](const Expr& test) {
    return is_float(test[0].dtype()) && !test[0].same_as(test[1]) && !std::isinf(test[1]->real);
  };
  return contains(
             map_to_vector(compute.stores, [](const Store& store) { return store.value.dtype(); }),
             DType::Bool) ||
         std::ranges::any_of(find_all(compute.expressions(), Op::Equal), is_exact);
}

/// A normal f16 has the ten highest bits of an f32's fraction, and others are looked at one by one.
bool are_exact_in_f16(std::span<const std::byte> bytes) {
  constexpr uint32_t kLostBits = (1 << 13) - 1;
  const auto number_at = [&](size_t at) {
    float number = 0;
    std::memcpy(&number, &bytes[at], sizeof number);
    return number;
  };
  for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    const float size = std::abs(number_at(at));
    const bool is_normal = size >= float{kLeastNormalF16} && size <= float{kLargestF16};
    if (is_normal ? (std::bit_cast<uint32_t>(size) & kLostBits) != 0
                  : f16_to_f32(f32_to_f16(size)) != size)
      return false;
  }
  return true;
}

}  // namespace

bool is_exact_in_f16(const Expr& number) {
  if (number.op() != Op::Load) return false;
  const Value& source = number->source;
  if (source.dtype() != DType::F32) return source.dtype() == DType::F16;
  if (const Compute* recipe = source.recipe())
    return recipe->is_simple() && is_exact_in_f16(recipe->body());
  if (const Tensor* tensor = source.tensor())
    return are_exact_in_f16({tensor->data(), static_cast<size_t>(tensor->bytes())});
  if (!source.stored()) return false;
  constexpr int64_t kPiece = 64 << 10;
  std::vector<std::byte> buffer(kPiece);
  for (int64_t offset = 0, size = source.stored()->size(); offset < size; offset += kPiece) {
    const std::span piece(buffer.data(), std::min(kPiece, size - offset));
    if (!are_exact_in_f16({source.stored()->read(offset, piece), piece.size()})) return false;
  }
  return true;
}

bool has_designed_filters(const Product& product) {
  const int64_t depth = product.depth.extent().value();
  const Dim channel = Dim::variable(std::min(depth, kSampledChannels));
  const Expr weight =
      substitute(product.right, {{product.depth, channel * (depth / channel.extent().value())}});
  const std::optional<Value> recipe = as_constant(
      tabulate(weight, concatenated(concatenated({product.column}, product.taps), {channel})));
  if (!recipe) return false;
  const Tensor sample = evaluate(*recipe);
  const std::span<const float> weights = sample.elements<float>();
  const size_t each = weights.size() / sample.shape().front();
  for (size_t first = 0; first < weights.size(); first += each) {
    if (is_designed(weights.subspan(first, each))) return true;
  }
  return std::ranges::all_of(weights, [](float value) { return value == 0; });
}

Value channel_energies(const Product& product) {
  // The maximum over the filters comes first, since that reads their memory in order.
  const Expr of_tap = reduce(Reduction::Max, {Range::whole(product.column)}, abs(product.right));
  const std::vector<Dim> place = concatenated({product.depth}, product.taps);
  const Value by_tap = as_constant(tabulate(of_tap, place)).value();
  const Expr largest = reduce(Reduction::Max, whole_ranges(product.taps), load_at(by_tap, place));
  const Coordinates any = make_coordinates(by_tap.shape());
  const Expr share = largest / reduce(Reduction::Max, whole_ranges(any), load_at(by_tap, any));
  return Value::deferred(tabulate(share * share, {product.depth}));
}

ValueSet find_compared(const Graph& graph) {
  ValueSet compared;
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const auto* compute = node.as<Compute>();
    if (compute == nullptr ? node.as<Concat>() == nullptr : compute->dot().has_value()) continue;
    const auto is_compared = [&](const Value& value) { return compared.contains(value); };
    if (std::ranges::none_of(node.writes(), is_compared) &&
        (compute == nullptr || !compares_exactly(*compute)))
      continue;
    for (const Value& value : node.reads()) compared.insert(value);
  }
  return compared;
}

bool has_finite_weights(const Product& product) {
  const Expr largest = reduce(Reduction::Max, {Range::whole(product.column)}, abs(product.right));
  const auto recipe = as_constant(
      tabulate(largest, concatenated(concatenated(product.batch, {product.depth}), product.taps)));
  return recipe && std::ranges::all_of(evaluate(*recipe).reals(),
                                       [](double number) { return std::isfinite(number); });
}

bool fits_f16(const Product& product) {
  const Expr size = select(abs(product.right) < INFINITY, abs(product.right), 0);
  const auto largest_fit = [&](const Dim& kept, const Dim& across) {
    const Expr largest =
        reduce(Reduction::Max, whole_ranges(concatenated(product.taps, {across})), size);
    const auto recipe = as_constant(tabulate(largest, concatenated(product.batch, {kept})));
    return recipe && std::ranges::all_of(evaluate(*recipe).reals(), [](double number) {
             return number == 0 || (number >= kLeastNormalF16 && number <= kLargestF16);
           });
  };
  return largest_fit(product.column, product.depth) && largest_fit(product.depth, product.column);
}

}  // namespace oj
