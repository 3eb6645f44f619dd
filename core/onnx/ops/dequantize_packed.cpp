// DequantizePacked: the block formats of GGUF, each as the formula for one element of a block.
#include <array>

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/ops/common/operands.h"

namespace oj {
namespace {

template <size_t Rows, size_t Width>
struct Codebook {
  std::array<int8_t, Rows * Width> entries;
};

#include "gguf_codebooks.inc"

Expr real(const Expr& x) { return cast(x, DType::F32); }

Expr half_from_bits(const Expr& bits) {
  const Expr exponent = (bits >> 10) & 31;
  const Expr fraction = bits & 1023;
  const Expr wide_exponent = select(equal(exponent, 31), 255, exponent + (127 - 15));
  const Expr magnitude = select(equal(exponent, 0), real(fraction) * 0x1p-24,
                                bitcast((wide_exponent << 23) | (fraction << 13), DType::F32));
  return select(bits < 0x8000, magnitude, -magnitude);
}

/// Reads the fields of one block. Whole numbers come as int32.
class Block {
 public:
  Block(const Array& bytes, Dim start) : bytes_(bytes), start_(std::move(start)) {}

  Expr byte(const Dim& offset) const { return cast(bytes_.at({start_ + offset}), DType::I32); }
  Expr signed_byte(const Dim& offset) const {
    return cast(cast(byte(offset), DType::I8), DType::I32);
  }
  Expr word(const Dim& offset) const { return byte(offset) | (byte(offset + 1) << 8); }
  Expr double_word(const Dim& offset) const { return word(offset) | (word(offset + 2) << 16); }
  Expr single(const Dim& offset) const { return bitcast(double_word(offset), DType::F32); }
  Expr half(const Dim& offset) const { return half_from_bits(word(offset)); }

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

  /// Element `i` of the block, which is in a run of elements that are `row` of the codebook.
  template <size_t Rows, size_t Width>
  Expr look_up(const Codebook<Rows, Width>& book, const Expr& row, const Dim& i) const {
    constexpr int kWidth = Width;
    return look_up({book.entries.begin(), book.entries.end()}, row * kWidth + mod(i, kWidth));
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

Expr negated_if(const Expr& bit, const Expr& x) { return select(equal(bit, 0), x, -x); }

/// Eight elements store seven `signs`; the last makes the number of negative ones even.
Expr is_negative(const Expr& signs, const Dim& i) {
  Expr parity = signs;
  for (const int shift : {4, 2, 1}) parity = parity ^ (parity >> shift);
  return ((signs | (parity << 7)) >> mod(i, 8)) & 1;
}

Expr odd_scale(const Block& b, const Expr& code, double unit) {
  return b.half(0) * real(2 * code + 1) * unit;
}

/// The four bytes at `offset` hold the signs of 32 elements, and then their 4-bit scale.
Expr with_signs_and_scale(const Block& b, const Dim& offset, const Dim& i, double unit,
                          const Expr& level) {
  const Expr signs = (b.double_word(offset) >> (7 * mod(floor_div(i, 8), 4))) & 127;
  return negated_if(is_negative(signs, i), odd_scale(b, b.byte(offset + 3) >> 4, unit) * level);
}

Expr iq2_xxs(const Block& b, const Dim& i) {
  const Dim group = 2 + 8 * floor_div(i, 32);
  const Expr row = b.byte(group + mod(floor_div(i, 8), 4));
  return with_signs_and_scale(b, group + 4, i, 0.125, b.look_up(kIq2Xxs, row, i));
}

Expr iq2_xs(const Block& b, const Dim& i) {
  const Expr code = b.word(2 + 2 * floor_div(i, 8));
  const Expr scale = odd_scale(b, b.field(66, 4, 1, floor_div(i, 16)), 0.125);
  return negated_if(is_negative(code >> 9, i), scale * b.look_up(kIq2Xs, code & 511, i));
}

Expr iq2_s(const Block& b, const Dim& i) {
  const Dim run = floor_div(i, 8);
  const Expr row = b.byte(2 + run) | (b.field(66, 2, 1, run) << 8);
  const Expr scale = odd_scale(b, b.field(74, 4, 1, floor_div(i, 16)), 0.125);
  return negated_if(b.field(34, 1, 1, i), scale * b.look_up(kIq2S, row, i));
}

Expr iq3_xxs(const Block& b, const Dim& i) {
  const Expr level = b.look_up(kIq3Xxs, b.byte(2 + floor_div(i, 4)), i);
  return with_signs_and_scale(b, 66 + 4 * floor_div(i, 32), i, 0.25, level);
}

Expr iq3_s(const Block& b, const Dim& i) {
  const Dim run = floor_div(i, 4);
  const Expr row = b.byte(2 + run) | (b.field(66, 1, 1, run) << 8);
  const Expr scale = odd_scale(b, b.field(106, 4, 1, floor_div(i, 32)), 1);
  return negated_if(b.field(74, 1, 1, i), scale * b.look_up(kIq3S, row, i));
}

/// -1, 0 or 1, moved an eighth up or down.
Expr shifted_ternary(const Block& b, const Expr& row, const Expr& is_down, const Dim& i) {
  return b.look_up(kIq1S, row, i) + real(1 - 2 * is_down) * 0.125;
}

Expr iq1_s(const Block& b, const Dim& i) {
  const Dim run = floor_div(i, 8);
  const Expr shared = b.word(34 + 2 * floor_div(i, 32));
  const Expr row = b.byte(2 + run) | (((shared >> (3 * mod(run, 4))) & 7) << 8);
  return odd_scale(b, (shared >> 12) & 7, 1) * shifted_ternary(b, row, shared >> 15, i);
}

/// Each of the last four words holds four 3-bit scales, and a quarter of the block's own scale.
Expr iq1_m(const Block& b, const Dim& i) {
  const Dim run = floor_div(i, 8);
  const Expr extra = b.field(32, 4, 1, run);
  const Expr row = b.byte(run) | ((extra & 7) << 8);
  const auto quarter = [&](int which) { return (b.byte(49 + 2 * which) >> 4) << (4 * which); };
  const Expr unit = half_from_bits(quarter(0) | quarter(1) | quarter(2) | quarter(3));
  const Expr scale = (b.word(48 + 2 * floor_div(i, 64)) >> (3 * mod(floor_div(i, 16), 4))) & 7;
  return unit * real(2 * scale + 1) * shifted_ternary(b, row, extra >> 3, i);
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
    {"gguf:iq1_s", 256, 50, iq1_s},
    {"gguf:iq1_m", 256, 56, iq1_m},
    {"gguf:iq2_xxs", 256, 66, iq2_xxs},
    {"gguf:iq2_xs", 256, 74, iq2_xs},
    {"gguf:iq2_s", 256, 82, iq2_s},
    {"gguf:iq3_xxs", 256, 98, iq3_xxs},
    {"gguf:iq3_s", 256, 110, iq3_s},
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

std::span<const Operator> dequantize_packed_operators() { return kOperators; }

}  // namespace oj
