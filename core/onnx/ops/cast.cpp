// Conversions between element types.
#include <array>

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/build/node.h"

namespace oj {
namespace {

/// Opset 1 spells the type, and later ones give its number.
DType target_type(OnnxNode& node) {
  if (node.tensor("to").dtype() != DType::String) return node.dtype("to");
  return static_cast<DType>(
      1 + node.choice("to", {"FLOAT", "UINT8", "INT8", "UINT16", "INT16", "INT32", "INT64",
                             "STRING", "BOOL", "FLOAT16", "DOUBLE", "UINT32", "UINT64"}));
}

Array to_strings(const Array& x) {
  const Array numbers = map([&](const Expr& element) { return decode(element, x.dtype()); }, x);
  return x.builder().call("to_strings", {}, {widen(numbers)},
                          {Type::tensor(DType::String, x.shape())})[0];
}

/// The numbers that `texts` spell, in a type from which nothing is lost on the way to `dtype`.
Array parse(const Array& texts, DType dtype) {
  DType parsed = is_integer(dtype) ? DType::I64 : DType::F64;
  if (dtype == DType::F32 || dtype == DType::U64) parsed = dtype;
  return texts.builder().call(format("strings_to_{}", parsed), {}, {texts},
                              {Type::tensor(parsed, texts.shape())})[0];
}

Results cast_to(OnnxNode& node, DType dtype) {
  const bool saturate = node.integer("saturate", 1) != 0;
  const auto rounding = static_cast<Rounding>(node.choice("round_mode", {"up", "down", "nearest"}));
  Array x = node.input(0);
  if (x.dtype() == dtype) return x;
  if (dtype == DType::String) return to_strings(node.builder().rounded(x));
  if (x.dtype() == DType::String) x = parse(x, dtype);
  return node.builder().compute(dtype, x.shape(), [&](const Coordinates& i) {
    const Expr value = decode(x.at(i), x.dtype());
    return dtype == DType::F8E8M0 ? encode_power_of_two(value, rounding, saturate)
                                  : encode(value, dtype, saturate);
  });
}

Results bit_cast(OnnxNode& node) {
  const Array x = node.input(0);
  const DType dtype = node.dtype("to");
  if (bit_width(dtype) != bit_width(x.dtype()) || dtype == DType::String) {
    invalid_model("cannot take the bits of {} as {}", x.dtype(), dtype);
  }
  if (dtype == x.dtype()) return x;
  // A kernel sees 16-bit floats only as f32, which need not keep the payload of a NaN.
  if (bit_width(dtype) == 16 && (is_float(dtype) || is_float(x.dtype()))) {
    const Tensor number = Tensor::scalar(static_cast<int64_t>(dtype));
    return node.builder().call("reinterpret", {}, {x, node.builder().constant(number)},
                               {Type::tensor(dtype, x.shape())});
  }
  return node.builder().compute(dtype, x.shape(), [&](const Coordinates& i) {
    return bitcast(x.at(i), arithmetic_type(dtype));
  });
}

constexpr auto kOperators = std::to_array<Operator>({
    {"BitCast", bit_cast},
    {"Cast", [](OnnxNode& node) { return cast_to(node, target_type(node)); }},
    {"CastLike", [](OnnxNode& node) { return cast_to(node, node.input(1).dtype()); }},
});

}  // namespace

std::span<const Operator> cast_operators() { return kOperators; }

}  // namespace oj
