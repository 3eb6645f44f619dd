// The constructors of arithmetic expressions. They simplify only where results change by no more
// than rounding.
#include <bit>
#include <cmath>

#include "core/base/dim_complexity.h"
#include "core/ir/expr.h"
#include "core/ir/scalar.h"

namespace oj {
namespace {

// Whole powers up to this become products, which round no worse than pow does by much.
constexpr double kLargestUnrolledPower = 8;

/// Whether `value` came from a number or a Dim, and so has no type of its own to insist on.
bool is_literal(const Expr& value) {
  return (value.op() == Op::Constant || value.op() == Op::Index) &&
         (value.dtype() == DType::I64 || value.dtype() == DType::F64);
}

DType common_type(const Expr& a, const Expr& b) {
  if (a.dtype() == b.dtype()) return a.dtype();
  if (is_literal(a) && is_literal(b)) return DType::F64;
  if (is_literal(b)) return a.dtype();
  if (is_literal(a)) return b.dtype();
  invalid_model("the operands have different element types, {} and {}", a.dtype(), b.dtype());
}

bool is_constant(const Expr& value) { return value.op() == Op::Constant; }

int64_t largest_coefficient(const Dim& dim) {
  int64_t largest = std::abs(dim.constant_term());
  for (const Term& term : dim.terms()) largest = std::max(largest, std::abs(term.coefficient));
  return largest;
}

/// An operation on two indices, as an index or a decided comparison.
std::optional<Expr> fold_indices(Op op, const Dim& a, const Dim& b) {
  const auto decide = [](const Dim& x, const Dim& y) -> std::optional<Expr> {
    if (prove_less_equal(x, y)) return true;
    if (prove_less_equal(y + 1, x)) return false;
    return std::nullopt;
  };
  const int64_t size_a = largest_coefficient(a);
  const int64_t size_b = largest_coefficient(b);
  if (std::max(size_a, size_b) > kMaxExtent * 4) return std::nullopt;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul:
      if (saturating_mul(size_a, size_b) > kMaxExtent) return std::nullopt;
      // An index into a tensor cannot overflow, but a model's own arithmetic on sizes has to wrap.
      if (Dim product = a * b; !product.variables().empty() || !may_overflow(product))
        return product;
      return std::nullopt;
    case Op::Min: return min(a, b);
    case Op::Max: return max(a, b);
    case Op::Less: return decide(a + 1, b);
    case Op::LessEqual: return decide(a, b);
    case Op::Equal:
      if (a == b) return true;
      if (prove_less_equal(a + 1, b) || prove_less_equal(b + 1, a)) return false;
      return std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Expr> fold_integer_identity(Op op, const Expr& a, const Expr& b) {
  const bool is_bool = a.dtype() == DType::Bool;
  const bool commutes = op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or;
  if (commutes && is_constant(a)) return binary(op, b, a);
  if ((op == Op::And || op == Op::Or) && a.same_as(b)) return a;
  if (b.is(0) && (op == Op::Add || op == Op::Sub || op == Op::Or || op == Op::Xor)) return a;
  if (b.is(0) && (op == Op::ShiftLeft || op == Op::ShiftRight)) return a;
  if (b.is(1) && (op == Op::Mul || op == Op::Div || (is_bool && op == Op::And))) return a;
  if (is_bool && ((b.is(0) && op == Op::And) || (b.is(1) && op == Op::Or))) return b;
  return std::nullopt;
}

Expr whole_power(const Expr& base, int exponent) {
  if (exponent == 1) return base;
  const Expr half = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? half * half : half * half * base;
}

std::optional<Expr> fold_float(Op op, const Expr& a, const Expr& b) {
  if (op == Op::Mul && a.is(1)) return b;
  if (!is_constant(b)) return std::nullopt;
  const double y = b->real;
  if (is_constant(a)) {
    // Double precision is wide enough that rounding to f32 afterwards is exact.
    const double x = a->real;
    switch (op) {
      case Op::Add: return Expr::real(a.dtype(), x + y);
      case Op::Sub: return Expr::real(a.dtype(), x - y);
      case Op::Mul: return Expr::real(a.dtype(), x * y);
      case Op::Div: return Expr::real(a.dtype(), x / y);
      case Op::Equal: return x == y;
      case Op::Less: return x < y;
      case Op::LessEqual: return x <= y;
      default: break;
    }
  }
  if (y == 1 && (op == Op::Mul || op == Op::Div)) return a;
  int exponent = 0;
  if (op == Op::Div && std::abs(std::frexp(y, &exponent)) == 0.5 && std::abs(exponent) < 100) {
    return a * (1 / y);
  }
  if (op == Op::Pow && y >= 1 && y <= kLargestUnrolledPower && y == std::floor(y)) {
    return whole_power(a, static_cast<int>(y));
  }
  if (op == Op::Pow && y == -1) return 1 / a;
  // Unlike a square root, a power of minus infinity is infinity, and of minus zero is zero.
  if (op == Op::Pow && y == 0.5) return select(equal(a, -INFINITY), INFINITY, abs(sqrt(a)));
  return std::nullopt;
}

/// The x for which `expr` is max(x, 0) + log1p(exp(-|x|)).
std::optional<Expr> softplus_argument(const Expr& expr) {
  if (expr.op() != Op::Add || expr[0].op() != Op::Max) return std::nullopt;
  const Expr& x = expr[0][0];
  return expr.same_as(max(x, 0) + unary(Op::Log1p, exp(-abs(x)))) ? std::optional(x) : std::nullopt;
}

/// tanh(softplus(x)), the gate of Mish, with one exponential in place of three functions.
Expr mish_gate(const Expr& x) {
  constexpr double kSaturation = 20;
  const Expr power = exp(min(x, kSaturation));
  const Expr above = power * (power + 2);
  return above / (above + 2);
}

void check_domain(Op op, DType dtype) {
  const bool bitwise = (op >= Op::And && op <= Op::ShiftRight) || op == Op::Not;
  const bool real = op == Op::Pow || op >= Op::Sqrt;
  if (is_float(dtype) ? bitwise : real) invalid_model("{} does not take {}", op, dtype);
}

/// On bools, arithmetic that reductions use means the logical operations.
Op logical_form(Op op) {
  if (op == Op::Add || op == Op::Max) return Op::Or;
  return op == Op::Mul || op == Op::Min ? Op::And : op;
}

}  // namespace

Expr binary(Op op, const Expr& a, const Expr& b) {
  const DType dtype = common_type(a, b);
  if (a.dtype() != b.dtype()) return binary(op, cast(a, dtype), cast(b, dtype));
  check_domain(op, dtype);
  if (dtype == DType::Bool) op = logical_form(op);
  const DType result = is_comparison(op) ? DType::Bool : dtype;
  std::optional<Expr> folded;
  if (is_float(dtype)) {
    folded = fold_float(op, a, b);
  } else if (is_constant(a) && is_constant(b)) {
    folded = Expr::integer(result, integer_binary(op, dtype, a->integer, b->integer));
  } else {
    const std::optional<Dim> left = a.index();
    const std::optional<Dim> right = b.index();
    if (left && right) folded = fold_indices(op, *left, *right);
    if (!folded) folded = fold_integer_identity(op, a, b);
  }
  return folded ? *folded : Expr({.op = op, .dtype = result, .operands = {a, b}});
}

Expr multiply_add(const Expr& a, const Expr& b, const Expr& c) {
  const Expr product = a * b;
  if (!is_float(product.dtype()) || product.op() != Op::Mul || a.is(1) || b.is(1))
    return product + c;
  return Expr({.op = Op::MulAdd,
               .dtype = product.dtype(),
               .operands = {product[0], product[1], cast(c, product.dtype())}});
}

Expr unary(Op op, const Expr& a) {
  const DType dtype = a.dtype();
  check_domain(op, dtype);
  if (op == Op::Not && a.op() == Op::Not) return a[0];
  if (const auto x = op == Op::Tanh ? softplus_argument(a) : std::nullopt) return mish_gate(*x);
  if (!is_float(dtype)) {
    if (op == Op::Floor || op == Op::Ceil || op == Op::Round) return a;
    if (is_constant(a)) return Expr::integer(dtype, integer_unary(op, dtype, a->integer));
    if (op == Op::Neg && a.op() == Op::Index) return -a->index;
  } else if (is_constant(a) && (op == Op::Neg || op == Op::Sqrt)) {
    return Expr::real(dtype, op == Op::Neg ? -a->real : std::sqrt(a->real));
  }
  return Expr({.op = op, .dtype = dtype, .operands = {a}});
}

Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  if (condition.dtype() != DType::Bool) invalid_model("a condition has type {}", condition.dtype());
  const DType dtype = common_type(if_true, if_false);
  Expr a = cast(if_true, dtype);
  Expr b = cast(if_false, dtype);
  if (condition.is(1) || a.same_as(b)) return a;
  if (condition.is(0)) return b;
  const bool masked_to_zero = a.op() == Op::Load && b.same_as(Expr::integer(dtype, 0));
  if (masked_to_zero && a->operands.back().same_as(condition)) return a;
  return Expr({.op = Op::Select, .dtype = dtype, .operands = {condition, a, b}});
}

Expr cast(const Expr& value, DType dtype) {
  if (dtype == value.dtype()) return value;
  if (dtype == DType::F16 || dtype == DType::BF16) {
    if (value.op() == Op::Load && value->source.dtype() == dtype) return value;
    const Op op = dtype == DType::F16 ? Op::RoundToF16 : Op::RoundToBF16;
    return Expr({.op = op, .dtype = DType::F32, .operands = {cast(value, DType::F32)}});
  }
  if (dtype != arithmetic_type(dtype)) internal_error("{} is not an arithmetic type", dtype);
  if (dtype == DType::Bool) return ~equal(value, 0);
  if (is_constant(value) && is_float(value.dtype())) return Expr::real(dtype, value->real);
  if (is_constant(value) && (value.dtype() != DType::U64 || value->integer >= 0)) {
    return Expr::integer(dtype, value->integer);
  }
  return Expr({.op = Op::Cast, .dtype = dtype, .operands = {value}});
}

Expr bitcast(const Expr& value, DType dtype) {
  if (bit_width(dtype) != bit_width(value.dtype()) || dtype != arithmetic_type(dtype)) {
    internal_error("cannot take the bits of {} as {}", value.dtype(), dtype);
  }
  if (is_float(dtype) == is_float(value.dtype())) return cast(value, dtype);
  return Expr({.op = Op::Bitcast, .dtype = dtype, .operands = {value}});
}

}  // namespace oj
