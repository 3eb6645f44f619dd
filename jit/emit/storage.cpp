#include "jit/emit/storage.h"

namespace oj::emit {
namespace {

Val f16_to_f32(const Val& bits) {
  if (bits.function().target().converts_f16()) return native_f16_to_f32(bits);
  const Val wide = cast(bits, DType::U32);
  const Val magnitude = (wide & 0x7fff) << 13;
  const Val finite = bitcast(bitcast(magnitude, DType::F32) * 0x1p112, DType::U32);
  return bitcast(select(magnitude < 0x0f800000, finite, magnitude | 0x7f800000) | (wide & 0x8000)
                                                                                      << 16,
                 DType::F32);
}

Val f32_to_f16(const Val& value) {
  if (value.function().target().converts_f16()) return native_f32_to_f16(value);
  const Val size = abs(value);
  const Val rebiased = bitcast(size, DType::U32) - (112 << 23);
  const Val normal = (rebiased + 0xfff + ((rebiased >> 13) & 1)) >> 13;
  // Next to one half, a float's last place is the spacing of f16's subnormals.
  const Val subnormal = bitcast(size + 0.5, DType::U32) - bitcast(operand(0.5, size), DType::U32);
  const Val beyond = select(equal(value, value), operand(0x7c00, normal), operand(0x7e00, normal));
  const Val magnitude = select(size < 65520.0, select(size < 0x1p-14, subnormal, normal), beyond);
  return cast(magnitude | ((bitcast(value, DType::U32) >> 16) & 0x8000), DType::U16);
}

Val f32_to_bf16(const Val& value) {
  const Val bits = bitcast(value, DType::U32);
  return cast(
      select(equal(value, value), bits + 0x7fff + ((bits >> 16) & 1), bits | 0x400000) >> 16,
      DType::U16);
}

}  // namespace

Val from_storage(const Val& element, DType stored) {
  if (stored == DType::BF16) return bitcast(cast(element, DType::U32) << 16, DType::F32);
  return stored == DType::F16 ? f16_to_f32(element) : element;
}

Val to_storage(const Val& value, DType stored) {
  if (stored == DType::BF16) return f32_to_bf16(value);
  return stored == DType::F16 ? f32_to_f16(value) : value;
}

}  // namespace oj::emit
