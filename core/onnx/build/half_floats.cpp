#include "core/onnx/build/half_floats.h"

#include <array>
#include <cmath>

namespace oj {
namespace {

// These work on any type, and give only elements that they were given.
constexpr auto kMovingRoutines = std::to_array<std::string_view>(
    {"flatten", "has_shape", "identity", "rank", "scatter", "squeeze"});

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

/// `array`, from the type that its Value has to `dtype`.
Array converted(const Array& array, DType dtype) {
  Builder& builder = array.builder();
  if (array.type().is_tensor()) {
    return builder.compute(dtype, array.shape(),
                           [&](const Coordinates& i) { return cast(array.at(i), dtype); });
  }
  return builder.add(Node{.operation = Call{"convert_floats"},
                          .inputs = {array.value(), Value::constant(Tensor::zeros(dtype, {}))},
                          .outputs = {Value(with_dtype(array.type(), dtype))}})[0];
}

}  // namespace

bool can_be_unrounded(const Type& type) {
  return is_half(type.dtype) && !type.optional &&
         (type.is_tensor() || type.kind == Type::Kind::Unranked);
}

std::optional<DType> unrounded_through(std::string_view routine, const std::vector<Array>& inputs,
                                       const std::vector<Type>& outputs) {
  const auto found = std::ranges::find_if(inputs, &Array::is_unrounded);
  if (found == inputs.end() || !contains(kMovingRoutines, routine) ||
      std::ranges::any_of(outputs, &Type::optional))
    return std::nullopt;
  return found->dtype();
}

bool would_round(const Compute& compute) {
  return std::ranges::any_of(compute.stores, [](const Store& store) {
    return is_half(store.target.dtype()) && !is_exact_in(store.value, store.target.dtype());
  });
}

Array Builder::unrounded(const Value& value, DType dtype) {
  context_.unrounded.emplace(value, with_dtype(value.type(), dtype));
  return {*this, value};
}

Array Builder::rounded(const Array& array) {
  return array.is_unrounded() ? converted(array, array.dtype()) : array;
}

Array Builder::widened(const Array& array) { return converted(array, DType::F32); }

}  // namespace oj
