// DequantizePacked: the block formats of GGUF, each as the formula for one element of a block.
#include <array>

#include "core/onnx/narrow.h"
#include "core/onnx/operands.h"

namespace oj {
namespace {

Expr real(const Expr& x) { return cast(x, DType::F32); }

/// Reads the fields of one block. Whole numbers come as int32.
class Block {
 public:
  Block(const Array& bytes, Dim start) : bytes_(bytes), start_(std::move(start)) {}

  Expr byte(const Dim& offset) const { return cast(bytes_.at({start_ + offset}), DType::I32); }
  Expr signed_byte(const Dim& offset) const {
    return cast(cast(byte(offset), DType::I8), DType::I32);
  }
  Expr word(const Dim& offset) const { return byte(offset) | (byte(offset + 1) << 8); }
  Expr single(const Dim& offset) const {
    return bitcast(word(offset) | (word(offset + 2) << 16), DType::F32);
  }

  Expr half(const Dim& offset) const {
    const Expr bits = word(offset);
    const Expr exponent = (bits >> 10) & 31;
    const Expr fraction = bits & 1023;
    const Expr wide_exponent = select(equal(exponent, 31), 255, exponent + (127 - 15));
    const Expr magnitude = select(equal(exponent, 0), real(fraction) * 0x1p-24,
                                  bitcast((wide_exponent << 23) | (fraction << 13), DType::F32));
    return select(bits < 0x8000, magnitude, -magnitude);
  }

  /// Field `i` of those from `offset` on. Each `run` of bytes holds one field in the lowest bits of
  /// each, then one in the next bits of each, and so on.
  Expr field(const Dim& offset, int bits, int run, const Dim& i) const {
    const int per_byte = 8 / bits;
    const Expr holder = byte(offset + floor_div(i, run * per_byte) * run + mod(i, run));
    return (holder >> (mod(floor_div(i, run), per_byte) * bits)) & ((1 << bits) - 1);
  }

  Expr look_up(const std::vector<float>& table, const Expr& index) const {
    return load(bytes_.builder().constant(Tensor::vector(table)).value(), {index});
  }

 private:
  Array bytes_;
  Dim start_;
};

Expr five_bits(const Block& b, int offset, const Dim& i) {
  return b.field(offset + 4, 4, 16, i) | (b.field(offset, 1, 1, i) << 4);
}

Expr nonlinear_level(const Block& b, const Expr& code) {
  return b.look_up({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                   code);
}

/// Twice the value of a 4-bit float, of which there is no minus zero.
Expr doubled_f4(const Block& b, const Expr& code) {
  return b.look_up({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, code);
}

Expr q2_k(const Block& b, const Dim& i) {
  const Expr factors = b.byte(floor_div(i, 16));
  return b.half(80) * real(factors & 15) * real(b.field(16, 2, 32, i)) -
         b.half(82) * real(factors >> 4);
}

Expr q3_k(const Block& b, const Dim& i) {
  const Dim group = floor_div(i, 16);
  const Expr scale = (b.field(96, 4, 8, group) | (b.field(104, 2, 4, group) << 4)) - 32;
  const Expr code = b.field(32, 2, 32, i) | (b.field(0, 1, 32, i) << 2);
  return b.half(108) * real(scale) * real(code - 4);
}

/// Q4_K and Q5_K have a 6-bit scale and minimum for each 32 codes. Those of the last four groups
/// take their top bits from the bytes of the first four.
Expr with_six_bit_factors(const Block& b, const Dim& i, const Expr& code) {
  const Dim group = floor_div(i, 32);
  const auto factor = [&](int which) {
    const Expr first = b.byte(4 + 4 * which + mod(group, 4));
    const Expr low = b.field(12, 4, 4, 4 * which + mod(group, 4));
    return b.half(2 * which) * real(select(Expr(group) < 4, first & 63, low | ((first >> 6) << 4)));
  };
  return factor(0) * real(code) - factor(1);
}

Expr q4_k(const Block& b, const Dim& i) {
  return with_six_bit_factors(b, i, b.field(16, 4, 32, i));
}

Expr q5_k(const Block& b, const Dim& i) {
  return with_six_bit_factors(b, i, b.field(48, 4, 32, i) | (b.field(16, 1, 32, i) << 4));
}

Expr q6_k(const Block& b, const Dim& i) {
  const Expr code = b.field(0, 4, 64, i) | (b.field(128, 2, 32, i) << 4);
  return b.half(208) * real(b.signed_byte(192 + floor_div(i, 16))) * real(code - 32);
}

Expr iq4_xs(const Block& b, const Dim& i) {
  const Dim group = floor_div(i, 32);
  const Expr scale = (b.field(4, 4, 1, group) | (b.field(2, 2, 1, group) << 4)) - 32;
  return b.half(0) * real(scale) * nonlinear_level(b, b.field(8, 4, 16, i));
}

/// Runs of 32, 16 and 4 bytes, each byte a fraction whose digits in base 3 are the codes.
Expr tq1_0(const Block& b, const Dim& i) {
  const auto by_run = [&](FunctionRef<Dim(int first_byte, int run, const Dim& rest)> formula) {
    return choose(is_less(i, 160), formula(0, 32, i),
                  choose(is_less(i, 240), formula(32, 16, i - 160), formula(48, 4, i - 240)));
  };
  const Dim byte =
      by_run([](int first, int run, const Dim& rest) { return first + mod(rest, run); });
  const Dim digit = by_run([](int, int run, const Dim& rest) { return floor_div(rest, run); });
  const Expr shifted = (b.byte(byte) * cast(b.look_up({1, 3, 9, 27, 81}, digit), DType::I32)) & 255;
  return b.half(52) * real(((shifted * 3) >> 8) - 1);
}

Expr mxfp4(const Block& b, const Dim& i) {
  const Expr exponent = b.byte(0);
  const Expr halved_bits = select(exponent < 2, (1 << 21) << exponent, (exponent - 1) << 23);
  return bitcast(halved_bits, DType::F32) * doubled_f4(b, b.field(1, 4, 16, i));
}

Expr nvfp4(const Block& b, const Dim& i) {
  const Expr code = b.byte(floor_div(i, 16));
  // The scale is an unsigned e4m3 whose NaN means zero. With the spare top bit set it is a number.
  const Expr number = decode(cast(code & 127, DType::U8), DType::F8E4M3FN);
  const Expr scale = select(equal(code, 255), 480, select(equal(code, 127), 0, number));
  return scale * 0.5 * doubled_f4(b, b.field(4, 4, 8, i));
}

struct Format {
  std::string_view name;
  int elements;
  int bytes;
  Expr (*element)(const Block& b, const Dim& i);
};

using B = const Block&;
using I = const Dim&;

// clang-format off
constexpr auto kFormats = std::to_array<Format>({
    {"gguf:q1_0", 128, 18, [](B b, I i) { return b.half(0) * real(2 * b.field(2, 1, 1, i) - 1); }},
    {"gguf:q2_0", 64, 18, [](B b, I i) { return b.half(0) * real(b.field(2, 2, 1, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](B b, I i) { return b.half(0) * real(b.field(2, 4, 16, i) - 8); }},
    {"gguf:q4_1", 32, 20, [](B b, I i) { return b.half(0) * real(b.field(4, 4, 16, i)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b, I i) { return b.half(0) * real(five_bits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b, I i) { return b.half(0) * real(five_bits(b, 4, i)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b, I i) { return b.half(0) * real(b.signed_byte(2 + i)); }},
    {"gguf:q8_1", 32, 36, [](B b, I i) { return b.half(0) * real(b.signed_byte(4 + i)); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},
    {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292, [](B b, I i) { return b.single(0) * real(b.signed_byte(4 + i)); }},
    {"gguf:iq4_nl", 32, 18, [](B b, I i) { return b.half(0) * nonlinear_level(b, b.field(2, 4, 16, i)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](B b, I i) { return b.half(64) * real(b.field(0, 2, 32, i) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
});
// clang-format on

Results dequantize_packed(OnnxNode& node) {
  const std::string name = node.string("format");
  const auto* layout = std::ranges::find(kFormats, name, &Format::name);
  if (layout == kFormats.end()) unsupported("the format '{}' is not supported", name);
  const Extents shape = node.integers("shape");
  if (shape.empty() || shape.back() % layout->elements != 0) {
    invalid_model("the rows of shape {} are not whole blocks of {}", bracketed(shape),
                  layout->elements);
  }
  const Dim blocks = element_count(shape) / layout->elements;
  const Array bytes = shaped_input(node, 0, {blocks * layout->bytes});
  const Array y =
      node.builder().compute(DType::F32, {blocks, layout->elements}, [&](const Coordinates& i) {
        return layout->element(Block(bytes, i[0] * layout->bytes), i[1]);
      });
  return cast(reshape(y, to_shape(shape)), node.dtype("output_dtype", DType::F32));
}

constexpr auto kOperators = std::to_array<Operator>({{"DequantizePacked", dequantize_packed}});

}  // namespace

std::span<const Operator> packed_operators() { return kOperators; }

}  // namespace oj
