#include "core/interpreter/lanes.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/ir/scalar.h"

namespace oj {
namespace {

using RealFunction = double (*)(double);

RealFunction real_function(Op op) {
  switch (op) {
    case Op::Neg: return [](double x) { return -x; };
    case Op::Abs: return std::fabs;
    case Op::Floor: return std::floor;
    case Op::Ceil: return std::ceil;
    case Op::Round: return std::nearbyint;
    case Op::Sqrt: return std::sqrt;
    case Op::Exp: return std::exp;
    case Op::Log: return std::log;
    case Op::Tanh: return std::tanh;
    case Op::Erf: return std::erf;
    case Op::Expm1: return std::expm1;
    case Op::Log1p: return std::log1p;
    case Op::Sin: return std::sin;
    case Op::Cos: return std::cos;
    case Op::Tan: return std::tan;
    case Op::Asin: return std::asin;
    case Op::Acos: return std::acos;
    case Op::Atan: return std::atan;
    case Op::Sinh: return std::sinh;
    case Op::Cosh: return std::cosh;
    case Op::Asinh: return std::asinh;
    case Op::Acosh: return std::acosh;
    case Op::Atanh: return std::atanh;
    case Op::RoundToF16:
      return [](double x) -> double { return f16_to_f32(f32_to_f16(static_cast<float>(x))); };
    case Op::RoundToBF16:
      return [](double x) -> double { return bf16_to_f32(f32_to_bf16(static_cast<float>(x))); };
    default: internal_error("{} is not an operation on one float", op);
  }
}

/// Calls `function` with a way to get each lane's number in which the step is a constant, so that
/// the loop inside it vectorises.
template <class Function>
void with_reals(Lanes lanes, const Function& function) {
  if (lanes.step == 0) return function([only = lanes.first->real](int64_t) { return only; });
  function([first = lanes.first](int64_t lane) { return first[lane].real; });
}

void apply_real_binary(Op op, Lanes a, Lanes b, Lane* result, int64_t count) {
  const auto each = [=](auto function) {
    with_reals(a, [=](auto left) {
      with_reals(b, [=](auto right) {
        for (int64_t i = 0; i < count; ++i) {
          if constexpr (std::is_same_v<decltype(function(0.0, 0.0)), bool>) {
            result[i].integer = function(left(i), right(i));
          } else {
            result[i].real = function(left(i), right(i));
          }
        }
      });
    });
  };
  switch (op) {
    case Op::Add: return each(std::plus());
    case Op::Sub: return each(std::minus());
    case Op::Mul: return each(std::multiplies());
    case Op::Div: return each(std::divides());
    case Op::Rem: return each([](double x, double y) { return std::fmod(x, y); });
    case Op::Pow: return each([](double x, double y) { return std::pow(x, y); });
    case Op::Min: return each([](double x, double y) { return y < x || std::isnan(y) ? y : x; });
    case Op::Max: return each([](double x, double y) { return y > x || std::isnan(y) ? y : x; });
    case Op::Equal: return each(std::equal_to());
    case Op::Less: return each(std::less());
    case Op::LessEqual: return each(std::less_equal());
    default: internal_error("{} is not an operation on two floats", op);
  }
}

Lane convert(Lane value, DType from, DType to) {
  if (is_float(from))
    return is_float(to) ? value : Lane{.integer = float_to_integer(value.real, to)};
  if (!is_float(to)) return {.integer = wrap(value.integer, to)};
  const auto as_real = [&](auto number) -> Lane {
    return {.real = to == DType::F32 ? static_cast<float>(number) : static_cast<double>(number)};
  };
  return from == DType::U64 ? as_real(static_cast<uint64_t>(value.integer))
                            : as_real(value.integer);
}

Lane reinterpret(Lane value, DType from, DType to) {
  if (from == DType::F64) return {.integer = std::bit_cast<int64_t>(value.real)};
  if (to == DType::F64) return {.real = std::bit_cast<double>(value.integer)};
  if (to == DType::F32) return {.real = std::bit_cast<float>(static_cast<int32_t>(value.integer))};
  return {.integer = wrap(std::bit_cast<int32_t>(static_cast<float>(value.real)), to)};
}

/// Calls `function(element type, element to Lane, Lane to element)` for a type in memory.
template <class Function>
void visit_storage(DType dtype, const Function& function) {
  const auto half = [&](float (*widen)(uint16_t), uint16_t (*narrow)(float)) {
    function(
        uint16_t{}, [=](uint16_t bits) { return Lane{.real = widen(bits)}; },
        [=](Lane lane) { return narrow(static_cast<float>(lane.real)); });
  };
  if (dtype == DType::F16) return half(f16_to_f32, f32_to_f16);
  if (dtype == DType::BF16) return half(bf16_to_f32, f32_to_bf16);
  visit_arithmetic(arithmetic_type(dtype), [&]<class T>(T element) {
    if constexpr (std::is_floating_point_v<T>) {
      function(
          element, [](T x) { return Lane{.real = x}; },
          [](Lane x) { return static_cast<T>(x.real); });
    } else {
      function(
          element,
          [=](T x) {
            return Lane{.integer = dtype == DType::Bool ? x != 0 : static_cast<int64_t>(x)};
          },
          [](Lane x) { return static_cast<T>(x.integer); });
    }
  });
}

/// Calls `active(lane, position)` or `masked(lane)` for each lane.
template <class Active, class Masked>
void for_each_position(Positions positions, int64_t count, Active active, Masked masked) {
  if (positions.mask.step == 0 && positions.mask[0].integer != 0 && positions.extra.step == 0) {
    const int64_t first = positions[0];
    for (int64_t i = 0; i < count; ++i) active(i, first + i * positions.stride);
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    positions.mask[i].integer != 0 ? active(i, positions[i]) : masked(i);
}

}  // namespace

void round_to_f32(Lane* lanes, int64_t count) {
  for (int64_t i = 0; i < count; ++i) lanes[i].real = static_cast<float>(lanes[i].real);
}

void apply_binary(Op op, DType dtype, Lanes a, Lanes b, Lane* result, int64_t count) {
  if (is_float(dtype)) return apply_real_binary(op, a, b, result, count);
  for (int64_t i = 0; i < count; ++i) {
    result[i].integer = integer_binary(op, dtype, a[i].integer, b[i].integer);
  }
}

void apply_operation(const Expr& expr, const Lanes* operands, Lane* result, int64_t count) {
  const Op op = expr.op();
  const DType from = expr[0].dtype();
  const Lanes a = operands[0];
  const auto each = [&](auto function) {
    for (int64_t i = 0; i < count; ++i) result[i] = function(i);
  };
  if (op == Op::Select) {
    return each([&](int64_t i) { return operands[a[i].integer != 0 ? 1 : 2][i]; });
  }
  if (op == Op::Cast) {
    each([&](int64_t i) { return convert(a[i], from, expr.dtype()); });
  } else if (op == Op::Bitcast) {
    each([&](int64_t i) { return reinterpret(a[i], from, expr.dtype()); });
  } else if (op == Op::MulAdd) {
    each([&](int64_t i) {
      return Lane{.real = a[i].real * operands[1][i].real + operands[2][i].real};
    });
  } else if (is_binary(op)) {
    apply_binary(op, from, a, operands[1], result, count);
  } else if (is_float(from)) {
    each(
        [&, function = real_function(op)](int64_t i) { return Lane{.real = function(a[i].real)}; });
  } else {
    each([&](int64_t i) { return Lane{.integer = integer_unary(op, from, a[i].integer)}; });
  }
  if (expr.dtype() == DType::F32) round_to_f32(result, count);
}

void load_lanes(const std::byte* buffer, DType dtype, const Positions& positions, Lane* result,
                int64_t count) {
  visit_storage(dtype, [&]<class T>(T, auto widen, auto) {
    const auto read = [=](int64_t lane, int64_t position) {
      T element{};
      std::memcpy(&element, buffer + position * int64_t{sizeof(T)}, sizeof(T));
      result[lane] = widen(element);
    };
    for_each_position(positions, count, read, [=](int64_t lane) { result[lane] = widen(T{}); });
  });
}

void store_lanes(std::byte* buffer, DType dtype, const Positions& positions, Lanes values,
                 int64_t count) {
  visit_storage(dtype, [&]<class T>(T, auto, auto narrow) {
    const auto write = [=](int64_t lane, int64_t position) {
      const T element = narrow(values[lane]);
      std::memcpy(buffer + position * int64_t{sizeof(T)}, &element, sizeof(T));
    };
    for_each_position(positions, count, write, [](int64_t) {});
  });
}

}  // namespace oj
