// ONNX Runtime's operators on weights that are quantised in blocks, to a few bits each.
#include <array>

#include "core/onnx/narrow.h"
#include "core/onnx/operands.h"

namespace oj {
namespace {

constexpr int64_t kByteBits = 8;
constexpr int64_t kInt8Accuracy = 4;

int64_t read_bits(OnnxNode& node) {
  const int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != kByteBits)
    unsupported("weights of {} bits are not supported", bits);
  return bits;
}

/// Field `position` of a row of bytes, which `byte_at` loads. The first is in the lowest bits.
Expr packed_field(int64_t bits, const Dim& position, FunctionRef<Expr(const Dim&)> byte_at) {
  const int64_t per_byte = kByteBits / bits;
  return (byte_at(floor_div(position, per_byte)) >> (mod(position, per_byte) * bits)) &
         ((1 << bits) - 1);
}

/// [count, rows]: the leading fields of each of the rows that `packed` holds, as columns.
Array unpack_columns(const Array& packed, int64_t bits, const Dim& rows, const Dim& stored,
                     const Dim& count) {
  if (packed.dtype() != DType::U8)
    invalid_model("expected packed bytes, but got {}", packed.type());
  const Array bytes = reshape(packed, {rows, ceil_div(stored * bits, kByteBits)});
  return packed.builder().compute(DType::U8, {count, rows}, [&](const Coordinates& i) {
    return packed_field(bits, i[0], [&](const Dim& byte) { return bytes.at({i[1], byte}); });
  });
}

/// The matrix that the inputs of a MatMulNBits stand for.
Array block_weights(OnnxNode& node, const Dim& depth, const Dim& columns, DType dtype) {
  const int64_t bits = read_bits(node);
  const int64_t block_size = count_attribute(node, "block_size");
  const Dim blocks = ceil_div(depth, block_size);
  if (node.input(1).size() == 0) {
    return node.builder().compute(dtype, {depth, columns}, [](const Coordinates&) { return 0; });
  }
  const auto by_block = [&](const Array& x) {
    return transpose(reshape(x, {columns, blocks}), {1, 0});
  };
  const Array codes = unpack_columns(node.input(1), bits, columns, blocks * block_size, depth);
  const Array scales = by_block(node.input(2));
  Array zero_points = node.optional_input(3);
  if (zero_points) {
    zero_points = is_float(zero_points.dtype())
                      ? by_block(zero_points)
                      : unpack_columns(zero_points, bits, columns, blocks, blocks);
  }
  const Array block_of = node.optional_input(4);
  return node.builder().compute(dtype, {depth, columns}, [&](const Coordinates& i) {
    const auto parameter = [&](const Array& x) {
      const Expr element = block_of ? x.gather({block_of.gather({i[0]}), i[1]})
                                    : x.at({floor_div(i[0], block_size), i[1]});
      return cast(element, dtype);
    };
    const Expr zero = zero_points ? parameter(zero_points) : 1 << (bits - 1);
    return (cast(codes.at(i), dtype) - zero) * parameter(scales);
  });
}

/// The product with `x` rounded to signed bytes, under a scale for each block of a row.
Array matmul_rounded(const Array& x, const Array& weights, int64_t block_size) {
  Builder& builder = x.builder();
  const Dim depth = builder.require_equal(x.dim(-1), weights.dim(0), "the last axis of A");
  const auto ending_in = [](std::vector<Dim> dims, const Dim& last) {
    dims.back() = last;
    return dims;
  };
  const Shape blocks = ending_in(x.shape(), ceil_div(depth, block_size));
  const Array largest = builder.compute(x.dtype(), blocks, [&](const Coordinates& i) {
    const Dim first = i.back() * block_size;
    const Dim k = Dim::variable(block_size);
    return reduce(Reduction::Max, {{k, 0, min(depth - first, block_size)}},
                  abs(x.at(ending_in(i, first + k))));
  });
  const Shape shape = ending_in(x.shape(), weights.dim(1));
  return builder.compute(x.dtype(), shape, [&](const Coordinates& i) {
    const Coordinates k = make_coordinates({depth});
    const Expr limit = largest.at(ending_in(i, floor_div(k[0], block_size)));
    const Expr steps = round_even(x.at(ending_in(i, k[0])) * (INT8_MAX / limit));
    const Expr code = cast(cast(clamp(steps, -INT8_MAX, INT8_MAX), DType::I32), DType::I8);
    return dot(k, cast(code, x.dtype()) * (limit / INT8_MAX), weights.at({k[0], i.back()}));
  });
}

/// Whether the node permits rounding its input to bytes, and its weights are of a kind that gains.
bool rounds_input(OnnxNode& node) {
  const bool has_real_zeros = node.has_input(3) && is_float(node.input(3).dtype());
  return node.integer("accuracy_level", 0) == kInt8Accuracy && read_bits(node) == 4 &&
         !has_real_zeros && !node.has_input(4) && node.input(0).rank() > 0;
}

Results matmul_n_bits(OnnxNode& node) {
  refuse_flags(node, {"weight_prepacked"});
  const Array x = widen(node.input(0));
  const Array weights =
      block_weights(node, count_attribute(node, "K"), count_attribute(node, "N"), x.dtype());
  const Array product = rounds_input(node)
                            ? matmul_rounded(x, weights, count_attribute(node, "block_size"))
                            : matmul(x, weights);
  return cast(plus_optional(product, node.optional_input(5)), node.input(0).dtype());
}

/// The element of `x` at `i`, but at `index` along `axis`. Its last axis holds `bits`-bit fields.
Expr gathered_element(const Array& x, int64_t bits, const Coordinates& i, size_t axis,
                      const Expr& index, const Expr& mask) {
  const auto element = [&](const Dim& last) {
    std::vector<Expr> coordinates(i.begin(), i.end());
    coordinates.back() = last;
    coordinates[axis] = index;
    return decode(load(x.value(), coordinates, mask), x.dtype());
  };
  return cast(bits == kByteBits ? element(i.back()) : packed_field(bits, i.back(), element),
              DType::F32);
}

// Only the rows that are asked for are dequantised. An index that is out of range gives zeros.
Results gather_block_quantized(OnnxNode& node) {
  const Array data = node.input(0);
  const Array indices = node.input(1);
  const size_t axis = data.axis(node.integer("gather_axis", 0));
  const size_t block_axis = data.axis(node.integer("quantize_axis", 1));
  const bool is_bytes = data.dtype() == DType::U8;
  node.ignore("bits");
  const int64_t bits = is_bytes ? read_bits(node) : kByteBits;
  if (bits < kByteBits && axis + 1 == data.rank())
    invalid_model("cannot gather along the packed axis");
  Shape shape = data.shape();
  shape.back() *= kByteBits / bits;
  const Dim block_size = node.integer("block_size", 1) == 0
                             ? max(shape[block_axis], 1)
                             : count_attribute(node, "block_size", 128);
  Shape blocks = shape;
  blocks[block_axis] = ceil_div(shape[block_axis], block_size);
  const Array scales = expand(node.input(2), blocks);
  blocks.back() = ceil_div(blocks.back() * bits, kByteBits);
  const Array zero_points = shaped_input(node, 3, blocks);

  const Shape result = concatenated(concatenated(subrange(shape, 0, axis), indices.shape()),
                                    subrange(shape, axis + 1));
  return node.builder().compute(scales.dtype(), result, [&](const Coordinates& i) {
    const Expr given = cast(indices.at(subrange(i, axis, axis + indices.rank())), DType::I64);
    const Expr index = select(given < 0, given + shape[axis], given);
    const Expr inside = in_range(index, shape[axis]);
    const Coordinates own =
        concatenated(concatenated(subrange(i, 0, axis), {0}), subrange(i, axis + indices.rank()));
    Coordinates block = own;
    block[block_axis] = floor_div(own[block_axis], block_size);
    const Expr block_index = axis == block_axis ? index / block_size : index;
    const Expr usual_zero = is_bytes ? 1 << (bits - 1) : 0;
    const Expr zero = zero_points
                          ? gathered_element(zero_points, bits, block, axis, block_index, inside)
                          : usual_zero;
    const Expr scale = gathered_element(scales, kByteBits, block, axis, block_index, inside);
    return select(inside, (gathered_element(data, bits, own, axis, index, inside) - zero) * scale,
                  0);
  });
}

constexpr auto kOperators = std::to_array<Operator>({
    {"com.microsoft.GatherBlockQuantized", gather_block_quantized},
    {"com.microsoft.MatMulNBits", matmul_n_bits},
});

}  // namespace

std::span<const Operator> microsoft_blocks_operators() { return kOperators; }

}  // namespace oj
