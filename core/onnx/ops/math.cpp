// Element-wise arithmetic, comparisons and logic.
#include <array>
#include <cmath>

#include "core/onnx/build/narrow_types.h"
#include "core/onnx/build/node.h"
#include "core/onnx/build/plain_sizes.h"

namespace oj {
namespace {

template <Op kOp>
Results unary(OnnxNode& node) {
  return apply(kOp, node.input(0));
}

/// The second operand. Before opset 7 its axes line up from `axis`, not from the end.
Array right_operand(OnnxNode& node) {
  Array right = node.input(1);
  node.ignore("broadcast");
  if (!node.has("axis") || right.size() == 1) {
    node.ignore("axis");
    return right;
  }
  const Array left = node.input(0);
  Shape shape = right.shape();
  shape.resize(std::max(shape.size(), left.rank() - left.axis(node.integer("axis"))), 1);
  return reshape(right, shape);
}

template <Op kOp>
Results binary(OnnxNode& node) {
  return combine(kOp, node.input(0), right_operand(node));
}

template <Op kOp>
Results swapped(OnnxNode& node) {
  return combine(kOp, right_operand(node), node.input(0));
}

Array combine_all(Op op, const std::vector<Array>& operands) {
  PlainSizes plain(operands.size());
  Array result = operands.front();
  for (const Array& next : std::span(operands).subspan(1))
    result = plain(combine(op, result, next));
  return result;
}

template <Op kOp>
Results variadic(OnnxNode& node) {
  return combine_all(kOp, node.inputs());
}

Results average(OnnxNode& node) {
  const Array sum =
      combine_all(Op::Add, map_to_vector(node.inputs(), [](const Array& x) { return widen(x); }));
  return cast(sum / node.input_count(), node.input(0).dtype());
}

/// `result`, which fails the run if it came from an integer `divisor` of zero.
Expr checked(OnnxNode& node, const Expr& result, const Expr& divisor) {
  if (is_float(divisor.dtype())) return result;
  return node.builder().require(~equal(divisor, 0), result, "division by zero");
}

Results divide(OnnxNode& node) {
  return map([&](const Expr& a, const Expr& b) { return checked(node, a / b, b); }, node.input(0),
             right_operand(node));
}

/// The remainder that has the sign of the divisor.
Expr floored_remainder(const Expr& a, const Expr& b) {
  const Expr truncated = a % b;
  const Expr differs = ((truncated < 0) & (b > 0)) | ((truncated > 0) & (b < 0));
  const Expr remainder = select(differs, truncated + b, truncated);
  return is_float(a.dtype()) ? select(b < 0, -abs(remainder), abs(remainder)) : remainder;
}

Results modulo(OnnxNode& node) {
  const bool truncates = node.flag("fmod") || is_unsigned_integer(node.input(0).dtype());
  const auto formula = [&](const Expr& a, const Expr& b) {
    return checked(node, truncates ? a % b : floored_remainder(a, b), b);
  };
  return map(formula, node.input(0), node.input(1));
}

/// By squaring, so that it is exact. A negative exponent gives the reciprocal, truncated.
Expr integer_power(const Expr& base, const Expr& exponent) {
  const int low_bits = std::min(bit_width(base.dtype()) / 2, bit_width(exponent.dtype()));
  Expr result = Expr::integer(base.dtype(), 1);
  Expr square = base;
  for (int bit = 0; bit < low_bits; ++bit) {
    result = select(equal((exponent >> bit) & 1, 0), result, result * square);
    square = square * square;
  }
  // By now the square is 0, or else 1 + d with d² = 0 as it wraps, whose n-th power is 1 + nd.
  const Expr rest = exponent >> low_bits;
  result = select(equal(square, 0) & ~equal(rest, 0), 0,
                  result * (cast(rest, base.dtype()) * (square - 1) + 1));
  return select((exponent < 0) & ~equal(abs(base), 1), 0, result);
}

Results power(OnnxNode& node) {
  const auto formula = [](const Expr& base, const Expr& exponent) {
    if (!is_float(base.dtype()) && !is_float(exponent.dtype()))
      return integer_power(base, exponent);
    const DType real = is_float(base.dtype()) ? base.dtype() : DType::F64;
    return cast(pow(cast(base, real), cast(exponent, real)), base.dtype());
  };
  return map(formula, node.input(0), right_operand(node));
}

Results shift(OnnxNode& node) {
  if (!node.has("direction")) invalid_model("attribute 'direction' is missing");
  const bool is_left = node.choice("direction", {"LEFT", "RIGHT"}) == 0;
  return combine(is_left ? Op::ShiftLeft : Op::ShiftRight, node.input(0), node.input(1));
}

Results sign(OnnxNode& node) {
  return map([](const Expr& x) { return select(x > 0, 1, select(x < 0, -1, x)); }, node.input(0));
}

/// Opset 9 allows integers too.
Results error_function(OnnxNode& node) {
  const Array x = node.input(0);
  return cast(apply(Op::Erf, is_float(x.dtype()) ? x : cast(x, DType::F64)), x.dtype());
}

/// A test of each element, which may be of a narrow type.
Results classify(OnnxNode& node, FunctionRef<Expr(const Expr&)> test) {
  const Array x = node.input(0);
  return map([&](const Expr& element) { return test(decode(element, x.dtype())); }, x);
}

Results is_infinite(OnnxNode& node) {
  return classify(node, [&](const Expr& x) {
    return (equal(x, INFINITY) & node.flag("detect_positive")) |
           (equal(x, -INFINITY) & node.flag("detect_negative"));
  });
}

Results where(OnnxNode& node) {
  const auto formula = [](const std::vector<Expr>& x) { return select(x[0], x[1], x[2]); };
  return map_all(node.inputs(), formula, node.input(1).dtype());
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Abs", unary<Op::Abs>},
    {"Acos", unary<Op::Acos>},
    {"Acosh", unary<Op::Acosh>},
    {"Add", binary<Op::Add>},
    {"And", binary<Op::And>},
    {"Asin", unary<Op::Asin>},
    {"Asinh", unary<Op::Asinh>},
    {"Atan", unary<Op::Atan>},
    {"Atanh", unary<Op::Atanh>},
    {"BitShift", shift},
    {"BitwiseAnd", binary<Op::And>},
    {"BitwiseNot", unary<Op::Not>},
    {"BitwiseOr", binary<Op::Or>},
    {"BitwiseXor", binary<Op::Xor>},
    {"Ceil", unary<Op::Ceil>},
    {"Cos", unary<Op::Cos>},
    {"Cosh", unary<Op::Cosh>},
    {"Div", divide},
    {"Equal", binary<Op::Equal>},
    {"Erf", error_function},
    {"Exp", unary<Op::Exp>},
    {"Expm1", unary<Op::Expm1>},
    {"Floor", unary<Op::Floor>},
    {"Greater", swapped<Op::Less>},
    {"GreaterOrEqual", swapped<Op::LessEqual>},
    {"IsInf", is_infinite},
    {"IsNaN",
     [](OnnxNode& node) { return classify(node, [](const Expr& x) { return is_nan(x); }); }},
    {"Less", binary<Op::Less>},
    {"LessOrEqual", binary<Op::LessEqual>},
    {"Log", unary<Op::Log>},
    {"Log1p", unary<Op::Log1p>},
    {"Max", variadic<Op::Max>},
    {"Mean", average},
    {"Min", variadic<Op::Min>},
    {"Mod", modulo},
    {"Mul", binary<Op::Mul>},
    {"Neg", unary<Op::Neg>},
    {"Not", unary<Op::Not>},
    {"Or", binary<Op::Or>},
    {"Pow", power},
    {"Reciprocal", [](OnnxNode& node) -> Results { return 1 / node.input(0); }},
    {"Round", unary<Op::Round>},
    {"Sign", sign},
    {"Sin", unary<Op::Sin>},
    {"Sinh", unary<Op::Sinh>},
    {"Sqrt", unary<Op::Sqrt>},
    {"Sub", binary<Op::Sub>},
    {"Sum", variadic<Op::Add>},
    {"Tan", unary<Op::Tan>},
    {"Tanh", unary<Op::Tanh>},
    {"Where", where},
    {"Xor", binary<Op::Xor>},
});

}  // namespace

std::span<const Operator> math_operators() { return kOperators; }

}  // namespace oj
