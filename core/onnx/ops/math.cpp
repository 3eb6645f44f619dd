// Element-wise arithmetic, comparisons and logic.
#include <array>

#include "core/onnx/node.h"

namespace oj {
namespace {

template <Op kOp>
Results unary(OnnxNode& node) {
  return apply(kOp, node.input(0));
}

/// The second operand. Before opset 7 its axes line up from `axis`, not from the end.
Array right_operand(OnnxNode& node) {
  const Array right = node.input(1);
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

template <Op kOp>
Results variadic(OnnxNode& node) {
  Array result = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i) result = combine(kOp, result, node.input(i));
  return result;
}

Results divide(OnnxNode& node) {
  const auto formula = [&](const Expr& a, const Expr& b) {
    return is_float(b.dtype()) ? a / b
                               : node.builder().require(~equal(b, 0), a / b, "division by zero");
  };
  return map(formula, node.input(0), right_operand(node));
}

Results power(OnnxNode& node) {
  const auto formula = [](const Expr& base, const Expr& exponent) {
    const DType real = is_float(base.dtype()) ? base.dtype() : DType::F64;
    return cast(pow(cast(base, real), cast(exponent, real)), base.dtype());
  };
  return map(formula, node.input(0), right_operand(node));
}

Results where(OnnxNode& node) {
  const auto formula = [](const std::vector<Expr>& x) { return select(x[0], x[1], x[2]); };
  return map_all(node.inputs(), formula, node.input(1).dtype());
}

constexpr auto kOperators = std::to_array<Operator>({
    {"Abs", unary<Op::Abs>},
    {"Add", binary<Op::Add>},
    {"And", binary<Op::And>},
    {"Ceil", unary<Op::Ceil>},
    {"Cos", unary<Op::Cos>},
    {"Div", divide},
    {"Equal", binary<Op::Equal>},
    {"Erf", unary<Op::Erf>},
    {"Exp", unary<Op::Exp>},
    {"Floor", unary<Op::Floor>},
    {"Greater", swapped<Op::Less>},
    {"GreaterOrEqual", swapped<Op::LessEqual>},
    {"IsNaN", [](OnnxNode& node) -> Results { return map(is_nan, node.input(0)); }},
    {"Less", binary<Op::Less>},
    {"LessOrEqual", binary<Op::LessEqual>},
    {"Log", unary<Op::Log>},
    {"Max", variadic<Op::Max>},
    {"Min", variadic<Op::Min>},
    {"Mul", binary<Op::Mul>},
    {"Neg", unary<Op::Neg>},
    {"Not", unary<Op::Not>},
    {"Or", binary<Op::Or>},
    {"Pow", power},
    {"Reciprocal", [](OnnxNode& node) -> Results { return 1 / node.input(0); }},
    {"Sin", unary<Op::Sin>},
    {"Sqrt", unary<Op::Sqrt>},
    {"Sub", binary<Op::Sub>},
    {"Sum", variadic<Op::Add>},
    {"Tanh", unary<Op::Tanh>},
    {"Where", where},
});

}  // namespace

std::span<const Operator> math_operators() { return kOperators; }

}  // namespace oj
