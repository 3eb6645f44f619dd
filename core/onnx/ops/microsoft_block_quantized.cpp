// ONNX Runtime's operators on weights that are quantised in blocks, to a few bits each.
#include <array>

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/ops/common/operands.h"
#include "core/onnx/ops/common/packed_matrices.h"

namespace oj {
namespace {

constexpr int64_t kByteBits = 8;
constexpr int64_t kInt8Accuracy = 4;

// Looking codes up in a table is so slow that a second row repays decoding them just once.
constexpr int64_t kRowsWorthTiles = 2;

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
  return node.integer("accuracy_level", 0) == kInt8Accuracy && read_bits(node) >= 4 &&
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

/// What the codes of bitsandbytes stand for: FP4, and then NF4.
constexpr std::array<std::array<float, 16>, 2> kBnb4Levels{{
    {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192, -2.0F / 3, -1,
     -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    {-1, -0.6961928F, -0.52507305F, -0.3949175F, -0.28444138F, -0.18477343F, -0.091050036F, 0,
     0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1},
}};

/// The first `count` elements of an input, whatever its shape.
Array leading_elements(OnnxNode& node, size_t index, const Dim& count) {
  const Array x = node.input(index);
  node.builder().check(is_less_equal(count, x.size()),
                       format("input {} must have {{}} elements, but has {{}}", index),
                       {count, x.size()});
  return slice(reshape(x, {x.size()}), 0, 0, count);
}

Array byte_input(OnnxNode& node, size_t index, const Dim& count) {
  if (node.input(index).dtype() != DType::U8)
    invalid_model("expected packed bytes, but got {}", node.input(index).type());
  return leading_elements(node, index, count);
}

// The blocks run through the whole of an [N, K] matrix. A byte's first code is in its high bits.
Results matmul_bnb4(OnnxNode& node) {
  node.ignore("training_mode");
  Builder& builder = node.builder();
  const int64_t depth = count_attribute(node, "K");
  const int64_t columns = count_attribute(node, "N");
  const int64_t block_size = count_attribute(node, "block_size");
  const int64_t type = node.integer("quant_type");
  if (type != 0 && type != 1) invalid_model("attribute 'quant_type' must be 0 or 1");
  const Array levels = builder.constant(
      Tensor::vector(std::vector(kBnb4Levels[type].begin(), kBnb4Levels[type].end())));
  const Array bytes = byte_input(node, 1, ceil_div(columns * depth, int64_t{2}));
  const Array scales = leading_elements(node, 2, ceil_div(columns * depth, block_size));
  const auto level = [&](const Dim& byte, const Dim& field) {
    const Expr code = (cast(bytes.at({byte}), DType::I32) >> (4 - 4 * field)) & 0xf;
    return load(levels.value(), {code});
  };
  const Array x = widen(node.input(0));
  const bool is_transposed = node.integer("transB", 1) != 0;
  if (!is_transposed || depth % block_size != 0 || block_size % 2 != 0) {
    const Array weights = builder.compute(x.dtype(), {columns, depth}, [&](const Coordinates& i) {
      const Dim place = i[0] * depth + i[1];
      return level(floor_div(place, 2), mod(place, 2)) *
             cast(scales.at({floor_div(place, block_size)}), DType::F32);
    });
    return cast(matmul(x, is_transposed ? transpose(weights, {1, 0}) : weights),
                node.input(0).dtype());
  }

  const auto number = [&](const PackedMatrices::Block& at) {
    return at.column * (depth / block_size) + at.block;
  };
  const PackedMatrices weights{
      .columns = columns,
      .blocks = depth / block_size,
      .words = block_size / 2,
      .fields = 2,
      .unscaled = [&](const PackedMatrices::Block& at, const Dim& word,
                      int field) { return level(number(at) * (block_size / 2) + word, field); },
      .scale = [&](const PackedMatrices::Block& at) { return scales.at({number(at)}); }};
  const Shape outer = subrange(x.shape(), 0, x.axis(-1));
  const Array y = choose_by_rows(
      reshape(x, {product(outer), x.dim(-1)}), kRowsWorthTiles,
      [&](const Array& rows) {
        return multiply_row_by_row(rows, weights, [](const Dim&) { return Expr(0); });
      },
      [&](const Array& rows) { return multiply_tiled(rows, weights, 0); });
  return cast(reshape(y, concatenated(outer, {columns})), node.input(0).dtype());
}

// A block is an f32 scale, perhaps a zero point, and a run of 32 codes. The first half of the run
// is in the low bits of its bytes.
Results matmul_q4(OnnxNode& node) {
  constexpr int64_t kRun = 32;
  Builder& builder = node.builder();
  const int64_t type = node.integer("blk_quant_type", 1);
  if (type != 0 && type != 1) unsupported("attribute 'blk_quant_type' must be 0 or 1");
  const std::vector<int64_t> shape = builder.demand(reshape(node.input(2), {2})).integers();
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1 || size > INT32_MAX; }))
    invalid_model("the weights cannot have shape {}", bracketed(shape));
  const int64_t header = 4 + type;
  const Shape layout{shape[1], ceil_div(shape[0], kRun), header + kRun / 2};
  const Array bytes = reshape(byte_input(node, 1, product(layout)), layout);
  const Array weights = builder.compute(DType::F32, to_shape(shape), [&](const Coordinates& i) {
    const auto byte = [&](const Dim& offset) {
      return bytes.at({i[1], floor_div(i[0], kRun), offset});
    };
    Expr scale = cast(0, DType::U32);
    for (int place = 0; place < 4; ++place)
      scale = scale | (cast(byte(place), DType::U32) << (kByteBits * place));
    const Dim half = floor_div(mod(i[0], kRun), kRun / 2);
    const Expr code = (byte(header + mod(i[0], kRun / 2)) >> (4 * half)) & 0xf;
    const Expr zero = type == 1 ? cast(byte(4), DType::F32) : 8;
    return (cast(code, DType::F32) - zero) * bitcast(scale, DType::F32);
  });
  return matmul(node.input(0), cast(weights, node.input(0).dtype()));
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
    {"com.microsoft.MatMulBnb4", matmul_bnb4},
    {"com.microsoft.MatMulFpQ4", matmul_q4},
    {"com.microsoft.MatMulNBits", matmul_n_bits},
});

}  // namespace

std::span<const Operator> microsoft_block_quantized_operators() { return kOperators; }

}  // namespace oj
