#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/ir/value.h"

namespace oj {

/// Every operation is total, so that an expression can be evaluated eagerly and in any order.
/// Integers wrap. An integer Div or Rem truncates, and gives zero for a zero divisor. Shifts by the
/// width or more shift everything out. Min and Max pass NaN on. A Cast from a float to an integer
/// saturates at 32 bits (or 64 for wider types) and then wraps; NaN becomes zero. Each operation on
/// floats rounds its result: a back end never fuses a Mul with an Add or a Sub.
// clang-format off
enum class Op : uint8_t {
  Constant, Index, Load, Reduce, Follow, Require, Select, Cast, Bitcast, RoundToF16, RoundToBF16,
  DotBytes, MulAdd,
  // Two operands of one type.
  Add, Sub, Mul, Div, Rem, Min, Max, Pow, And, Or, Xor, ShiftLeft, ShiftRight,
  Equal, Less, LessEqual,
  // One operand.
  Neg, Abs, Not, Floor, Ceil, Round, Sqrt,
  Exp, Log, Tanh, Erf, Expm1, Log1p, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh,
};
// clang-format on

/// In lower case; for the functions from Exp on, it is their name in C's math library.
std::string to_string(Op op);

/// The body of a FusedSum is a product of two operands, which need not be rounded before it is
/// added. A Dot is the same, for a matrix product or a convolution. Lowering gives each Dot a plan,
/// and turns those that get no register tiles into FusedSums.
enum class Reduction : uint8_t { Sum, Product, Min, Max, FusedSum, Dot };

/// A loop variable, and the part of its extent that a reduction covers.
struct Range {
  Dim variable;
  Dim begin;
  Dim end;

  static Range whole(const Dim& variable) { return {variable, 0, variable.extent()}; }
  bool is_whole() const { return begin == 0 && end == variable.extent(); }
};

struct ExprNode;
struct ProductPlan;
using PlanRef = std::shared_ptr<const ProductPlan>;

/// One element of a tensor as a formula: an immutable DAG over loads and indices. Its type is
/// always an arithmetic type (see `arithmetic_type`).
///
/// A number or a Dim converts to an Expr, and takes the type of whatever it is combined with.
class Expr {
 public:
  template <std::integral T>
  Expr(T number) : Expr(integer(std::is_same_v<T, bool> ? DType::Bool : DType::I64, number)) {}
  template <std::floating_point T>
  Expr(T number) : Expr(real(DType::F64, number)) {}
  Expr(const Dim& index);

  /// The node as it is, without simplification.
  explicit Expr(ExprNode node);

  /// A constant of type `dtype`, converted as a Cast would.
  static Expr integer(DType dtype, int64_t number);
  static Expr real(DType dtype, double number);

  const ExprNode* operator->() const { return node_.get(); }
  const ExprNode& operator*() const { return *node_; }
  Op op() const;
  DType dtype() const;
  const Expr& operator[](size_t operand) const;

  /// Whether this is the constant `number`.
  bool is(double number) const;

  /// The Dim that this is, if it is an Index or a modest int64 constant.
  std::optional<Dim> index() const;

  bool depends_on(const Dim& variable) const;

  /// Whether the two are the same formula.
  bool same_as(const Expr& other) const;

  friend Expr binary(Op op, const Expr& a, const Expr& b);
  friend Expr unary(Op op, const Expr& a);

  friend Expr operator+(const Expr& a, const Expr& b) { return binary(Op::Add, a, b); }
  friend Expr operator-(const Expr& a, const Expr& b) { return binary(Op::Sub, a, b); }
  friend Expr operator*(const Expr& a, const Expr& b) { return binary(Op::Mul, a, b); }
  friend Expr operator/(const Expr& a, const Expr& b) { return binary(Op::Div, a, b); }
  friend Expr operator%(const Expr& a, const Expr& b) { return binary(Op::Rem, a, b); }
  friend Expr operator&(const Expr& a, const Expr& b) { return binary(Op::And, a, b); }
  friend Expr operator|(const Expr& a, const Expr& b) { return binary(Op::Or, a, b); }
  friend Expr operator^(const Expr& a, const Expr& b) { return binary(Op::Xor, a, b); }
  friend Expr operator<<(const Expr& a, const Expr& b) { return binary(Op::ShiftLeft, a, b); }
  friend Expr operator>>(const Expr& a, const Expr& b) { return binary(Op::ShiftRight, a, b); }
  friend Expr operator<(const Expr& a, const Expr& b) { return binary(Op::Less, a, b); }
  friend Expr operator<=(const Expr& a, const Expr& b) { return binary(Op::LessEqual, a, b); }
  friend Expr operator>(const Expr& a, const Expr& b) { return b < a; }
  friend Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
  friend Expr operator-(const Expr& a) { return unary(Op::Neg, a); }
  friend Expr operator~(const Expr& a) { return unary(Op::Not, a); }

 private:
  std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
  Op op;
  DType dtype;

  /// A Load has its coordinates and then its mask; a Follow has its step and its start. A Require
  /// has its condition and its value, and then perhaps an index and, outside a kernel, its bounds.
  std::vector<Expr> operands;

  /// An integer or bool Constant, the number of a kernel's Require, or a Follow's most steps.
  int64_t integer = 0;
  double real = 0;  ///< A float Constant.
  Dim index;        ///< Of an Index.
  Value source;     ///< Of a Load.
  Reduction reduction = Reduction::Sum;
  std::vector<Range> ranges;  ///< Of a Reduce, outermost first; or a Follow's cursor.
  std::string message;        ///< Of a Require.
  PlanRef plan;               ///< Of a product's Reduce and its DotBytes, once it is lowered.

  // Derived from the above.
  uint64_t hash = 0;
  VariableSet variables;  ///< The free ones.
  bool has_reduction = false;
  uint64_t ops = 0;  ///< A bit for each operation in it or under it.

  bool contains(Op wanted) const { return (ops >> static_cast<int>(wanted) & 1) != 0; }
};

inline Op Expr::op() const { return node_->op; }
inline DType Expr::dtype() const { return node_->dtype; }
inline const Expr& Expr::operator[](size_t operand) const { return node_->operands[operand]; }
inline bool Expr::same_as(const Expr& other) const { return node_->hash == other->hash; }

Expr binary(Op op, const Expr& a, const Expr& b);
Expr unary(Op op, const Expr& a);

/// `a * b + c`, fused where the target can. It is for use within one ONNX operator.
Expr multiply_add(const Expr& a, const Expr& b, const Expr& c);
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false);

/// `value` as an arithmetic type, or rounded to f16 or bf16 and still held as f32.
Expr cast(const Expr& value, DType dtype);
Expr bitcast(const Expr& value, DType dtype);

/// An element of `source`, or zero without touching memory where `mask` is false. Elsewhere the
/// coordinates must be in range.
Expr load(const Value& source, std::vector<Expr> coordinates, const Expr& mask = true);
Expr load_at(const Value& source, const std::vector<Dim>& coordinates, const Expr& mask = true);

/// `body` reduced over `ranges`.
Expr reduce(Reduction reduction, std::vector<Range> ranges, const Expr& body, PlanRef plan = {});

/// Where the variable `cursor` comes to rest, if it begins at `start` and keeps moving to `step`, a
/// formula of it. It must stay within its extent and rest after at most `most_steps`.
Expr follow(const Dim& cursor, const Expr& start, const Expr& step, int64_t most_steps);

/// The products of the bytes of up to eight pairs of int32, all summed. The first of a pair holds
/// four unsigned weights, and the second four signed bytes. `plan` names the micro-kernel. If that
/// is signed or saturates, the weights must be below 16.
Expr dot_bytes(std::vector<Expr> pairs, PlanRef plan);

/// The operation that `reduction` folds with, and the value that it starts from.
Op combiner(Reduction reduction);
Expr identity(Reduction reduction, DType dtype);

/// `value`; but the run fails with `message` wherever `condition` is false.
Expr require(const Expr& condition, const Expr& value, std::string message);

/// The same for a condition on `index`. The message goes on to show that, and its valid range.
Expr require_index(const Expr& condition, const Expr& value, std::string message, const Expr& index,
                   const Dim& lowest, const Dim& highest);

inline Expr equal(const Expr& a, const Expr& b) { return binary(Op::Equal, a, b); }
inline Expr min(const Expr& a, const Expr& b) { return binary(Op::Min, a, b); }
inline Expr max(const Expr& a, const Expr& b) { return binary(Op::Max, a, b); }
inline Expr pow(const Expr& a, const Expr& b) { return binary(Op::Pow, a, b); }
inline Expr abs(const Expr& x) { return unary(Op::Abs, x); }
inline Expr floor(const Expr& x) { return unary(Op::Floor, x); }
inline Expr ceil(const Expr& x) { return unary(Op::Ceil, x); }
inline Expr round_even(const Expr& x) { return unary(Op::Round, x); }
inline Expr sqrt(const Expr& x) { return unary(Op::Sqrt, x); }
inline Expr exp(const Expr& x) { return unary(Op::Exp, x); }
inline Expr log(const Expr& x) { return unary(Op::Log, x); }
inline Expr tanh(const Expr& x) { return unary(Op::Tanh, x); }
inline Expr erf(const Expr& x) { return unary(Op::Erf, x); }
inline Expr is_nan(const Expr& x) { return ~equal(x, x); }
inline Expr clamp(const Expr& x, const Expr& low, const Expr& high) {
  return min(max(x, low), high);
}

/// Whether `0 <= index < extent`.
inline Expr in_range(const Expr& index, const Dim& extent) {
  return (index >= 0) & (index < extent);
}

}  // namespace oj
