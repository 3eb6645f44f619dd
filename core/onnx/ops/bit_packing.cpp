// Small codes packed into words. A group of codes is the digits of one number, and the numbers
// follow each other in a stream of bits; both start at their low end.
#include <array>
#include <bit>
#include <numeric>

#include "core/onnx/build/indices.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

struct Packing {
  int64_t radix;
  int64_t group_size;
  int64_t group_bits;
  Array digit_weights;

  Dim groups(const Dim& codes) const { return ceil_div(codes, group_size); }
  Dim words(const Dim& codes, DType word) const {
    return ceil_div(groups(codes) * group_bits, bit_width(word));
  }
};

Packing read_packing(OnnxNode& node) {
  const bool is_binary = node.has("bits");
  if (is_binary == node.has("radix") || is_binary == node.has("group_size")) {
    invalid_model("it must have either bits, or radix and group_size");
  }
  const int64_t radix =
      is_binary ? 1 << std::clamp<int64_t>(node.integer("bits"), 0, 9) : node.integer("radix");
  if (radix < 2 || radix > 256) invalid_model("a code must have from 2 to 256 values");
  const int64_t group_size = count_attribute(node, "group_size", 1);
  std::vector<uint64_t> weights;
  uint64_t limit = 1;
  for (; std::ssize(weights) < group_size; limit *= radix) {
    if (std::cmp_greater(limit, kInt64Max / radix)) invalid_model("a group must fit in an int64");
    weights.push_back(limit);
  }
  return {radix, group_size, static_cast<int64_t>(std::bit_width(limit - 1)),
          node.builder().constant(Tensor::vector(weights))};
}

/// The element of `x` at `position` along `axis` as a uint64, or zero past the end.
Expr bits_at(const Array& x, Coordinates i, size_t axis, const Dim& position) {
  i[axis] = position;
  return cast(x.at(i, Expr(position) < x.shape()[axis]), DType::U64);
}

/// The stream that `x` holds in fields of `from` bits along `axis`, as `count` fields of `to` bits.
Array regroup(const Array& x, size_t axis, int64_t from, int64_t to, const Dim& count) {
  return x.builder().compute(
      DType::U64, replaced(x.shape(), axis, count), [&](const Coordinates& i) {
        const Dim first = floor_div(i[axis] * to, from);
        const Dim skipped = i[axis] * to - first * from;
        Expr field = bits_at(x, i, axis, first) >> skipped;
        const int64_t most_skipped = from - std::gcd(from, to);
        for (int64_t next = 1; next * from < most_skipped + to; ++next) {
          field = field | (bits_at(x, i, axis, first + next) << (next * from - skipped));
        }
        return field & ((uint64_t{1} << to) - 1);
      });
}

Results pack(OnnxNode& node) {
  const Array codes = node.input(0);
  const size_t axis = codes.axis(node.integer("axis"));
  const Packing packing = read_packing(node);
  const DType word = node.dtype("output_type");
  if (word != DType::U8 && word != DType::U32) invalid_model("a word cannot be {}", word);
  const Dim& count = codes.shape()[axis];
  const Array numbers = node.builder().compute(
      DType::U64, replaced(codes.shape(), axis, packing.groups(count)), [&](const Coordinates& i) {
        const Coordinates digit = make_coordinates({packing.group_size});
        const Expr code = bits_at(codes, i, axis, i[axis] * packing.group_size + digit[0]);
        return reduce(Reduction::Sum, whole_ranges(digit), code * packing.digit_weights.at(digit));
      });
  return cast(
      regroup(numbers, axis, packing.group_bits, bit_width(word), packing.words(count, word)),
      word);
}

Results unpack(OnnxNode& node) {
  Builder& builder = node.builder();
  const Array words = node.input(0);
  const size_t axis = words.axis(node.integer("axis"));
  const Packing packing = read_packing(node);
  if (!is_unsigned_integer(words.dtype())) invalid_model("a word cannot be {}", words.dtype());
  const Dim given = builder.read(ranked_input(node, 1, 0)).front();
  builder.check(is_less_equal(0, given), "the count must not be negative, but is {}", {given});
  const Dim count = max(given, 0);
  builder.require_equal(words.shape()[axis], packing.words(count, words.dtype()),
                        "the number of words");
  const Array numbers =
      regroup(words, axis, bit_width(words.dtype()), packing.group_bits, packing.groups(count));
  return builder.compute(DType::U8, replaced(words.shape(), axis, count), [&](Coordinates i) {
    const Expr weight = packing.digit_weights.at({mod(i[axis], packing.group_size)});
    i[axis] = floor_div(i[axis], packing.group_size);
    return numbers.at(i) / weight % packing.radix;
  });
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Pack", pack},
    {"Unpack", unpack},
});

}  // namespace

std::span<const Operator> bit_packing_operators() { return kOperators; }

}  // namespace oj
