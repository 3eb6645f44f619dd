#include "core/onnx/half_floats.h"

#include <cmath>

#include "core/onnx/builder.h"

namespace oj {
namespace {

bool holds(DType dtype, double number) {
  const auto single = static_cast<float>(number);
  return std::isnan(number) || single == (dtype == DType::F16 ? f16_to_f32(f32_to_f16(single))
                                                              : bf16_to_f32(f32_to_bf16(single)));
}

/// Whether `value` only passes on numbers that `dtype` holds exactly.
bool is_exact_in(const Expr& value, DType dtype) {
  const auto is_exact = [&](size_t operand) { return is_exact_in(value[operand], dtype); };
  switch (value.op()) {
    case Op::Constant: return holds(dtype, value->real);
    case Op::Load: return value->source.dtype() == dtype;
    case Op::RoundToF16: return dtype == DType::F16;
    case Op::RoundToBF16: return dtype == DType::BF16;
    case Op::Require: return is_exact(1);
    case Op::Select: return is_exact(1) && is_exact(2);
    case Op::Neg:
    case Op::Abs: return is_exact(0);
    case Op::Min:
    case Op::Max: return is_exact(0) && is_exact(1);
    default: return false;
  }
}

}  // namespace

bool would_round(const Compute& compute) {
  return std::ranges::any_of(compute.stores, [](const Store& store) {
    return is_half(store.target.dtype()) && !is_exact_in(store.value, store.target.dtype());
  });
}

Array Builder::unrounded(const Value& value, DType dtype) {
  context_.unrounded.emplace(value, Type::tensor(dtype, value.shape()));
  return {*this, value};
}

Array Builder::rounded(const Array& array) {
  if (!array.is_unrounded()) return array;
  return compute(array.dtype(), array.shape(),
                 [&](const Coordinates& i) { return cast(array.at(i), array.dtype()); });
}

}  // namespace oj
