// Expression nodes: their constants, loads, reductions and derived properties.
#include "core/ir/expr.h"

#include <array>
#include <bit>
#include <cmath>

#include "core/ir/product_plan.h"
#include "core/ir/scalar.h"

namespace oj {
namespace {

constexpr std::array kOpNames{
    "constant", "index",     "load",       "reduce",    "follow",     "require", "select", "cast",
    "bitcast",  "round_f16", "round_bf16", "dot_bytes", "mul_add",    "add",     "sub",    "mul",
    "div",      "rem",       "min",        "max",       "pow",        "and",     "or",     "xor",
    "shl",      "shr",       "equal",      "less",      "less_equal", "neg",     "abs",    "not",
    "floor",    "ceil",      "round",      "sqrt",      "exp",        "log",     "tanh",   "erf",
    "expm1",    "log1p",     "sin",        "cos",       "tan",        "asin",    "acos",   "atan",
    "sinh",     "cosh",      "asinh",      "acosh",     "atanh"};
static_assert(kOpNames.size() == static_cast<size_t>(Op::Atanh) + 1);
static_assert(kOpNames.size() <= 8 * sizeof(ExprNode::ops));

ExprNode with_derived_fields(ExprNode node) {
  uint64_t hash = mix(static_cast<uint64_t>(node.op), static_cast<uint64_t>(node.dtype));
  hash = mix(hash, static_cast<uint64_t>(node.integer) ^ std::bit_cast<uint64_t>(node.real));
  hash = mix(hash, node.source ? node.source.id() : node.index.hash());
  if (!node.message.empty()) hash = mix(hash, std::hash<std::string>()(node.message));
  if (node.plan) hash = mix(hash, node.plan->hash());
  node.variables = node.index.variables();
  node.has_reduction = !node.ranges.empty();
  node.ops = uint64_t{1} << static_cast<int>(node.op);
  for (const Expr& operand : node.operands) {
    hash = mix(hash, operand->hash);
    add_variables(node.variables, operand->variables);
    node.has_reduction |= operand->has_reduction;
    node.ops |= operand->ops;
  }
  for (const Range& range : node.ranges) {
    hash = mix(mix(mix(hash, range.variable.hash()), range.begin.hash()), range.end.hash());
    hash = mix(hash, static_cast<uint64_t>(node.reduction));
    add_variables(node.variables, range.begin.variables());
    add_variables(node.variables, range.end.variables());
  }
  for (const Range& range : node.ranges) std::erase(node.variables, range.variable.atom()->id);
  node.hash = hash;
  return node;
}

Expr element(const Tensor& tensor, int64_t position) {
  const DType dtype = arithmetic_type(tensor.dtype());
  if (is_float(dtype)) return Expr::real(dtype, tensor.real_at(position));
  return Expr::integer(dtype, tensor.integer_at(position));
}

/// The element at `coordinates`, if both it and they are constant.
std::optional<Expr> constant_element(const Value& source, const std::vector<Expr>& coordinates) {
  if (source.tensor() == nullptr) return std::nullopt;
  int64_t position = 0;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    const int64_t extent = source.tensor()->shape()[axis];
    const int64_t coordinate = coordinates[axis]->integer;
    if (coordinates[axis].op() != Op::Constant || coordinate < 0 || coordinate >= extent) {
      return std::nullopt;
    }
    position = position * extent + coordinate;
  }
  return element(*source.tensor(), position);
}

}  // namespace

std::string to_string(Op op) { return kOpNames[static_cast<size_t>(op)]; }

Expr::Expr(ExprNode node)
    : node_(std::make_shared<const ExprNode>(with_derived_fields(std::move(node)))) {}

Expr::Expr(const Dim& index)
    : Expr(index.is_constant() ? integer(DType::I64, index.value())
                               : Expr({.op = Op::Index, .dtype = DType::I64, .index = index})) {}

Expr Expr::integer(DType dtype, int64_t number) {
  if (dtype == DType::F32) return real(dtype, static_cast<float>(number));
  if (dtype == DType::F64) return real(dtype, static_cast<double>(number));
  return Expr({.op = Op::Constant, .dtype = dtype, .integer = wrap(number, dtype)});
}

Expr Expr::real(DType dtype, double number) {
  if (!is_float(dtype)) return integer(dtype, float_to_integer(number, dtype));
  const double rounded = dtype == DType::F32 ? static_cast<float>(number) : number;
  return Expr({.op = Op::Constant, .dtype = dtype, .real = rounded});
}

bool Expr::is(double number) const {
  if (op() != Op::Constant) return false;
  return (is_float(dtype()) ? node_->real : static_cast<double>(node_->integer)) == number;
}

std::optional<Dim> Expr::index() const {
  if (op() == Op::Index) return node_->index;
  const bool modest = node_->integer >= -kMaxExtent && node_->integer <= kMaxExtent;
  if (op() == Op::Constant && dtype() == DType::I64 && modest) return node_->integer;
  return std::nullopt;
}

bool Expr::depends_on(const Dim& variable) const {
  return variable.atom() != nullptr && contains(node_->variables, variable.atom()->id);
}

Expr load(const Value& source, std::vector<Expr> coordinates, const Expr& mask) {
  if (!source.type().is_tensor() || coordinates.size() != source.rank()) {
    internal_error("a load from {} has {} coordinates", source.type(), coordinates.size());
  }
  const DType dtype = arithmetic_type(source.dtype());
  if (dtype == DType::Undefined)
    unsupported("element type {} is not supported here", source.dtype());
  Expr zero = Expr::integer(dtype, 0);
  if (mask.is(0) || contains(source.shape(), 0)) return zero;
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    coordinates[axis] = source.shape()[axis] == 1 ? 0 : cast(coordinates[axis], DType::I64);
  }
  if (const auto known = constant_element(source, coordinates)) return select(mask, *known, zero);
  coordinates.push_back(mask);
  return Expr(
      {.op = Op::Load, .dtype = dtype, .operands = std::move(coordinates), .source = source});
}

Expr load_at(const Value& source, const std::vector<Dim>& coordinates, const Expr& mask) {
  return load(source, {coordinates.begin(), coordinates.end()}, mask);
}

Expr dot_bytes(std::vector<Expr> pairs, PlanRef plan) {
  return Expr({.op = Op::DotBytes,
               .dtype = DType::I32,
               .operands = std::move(pairs),
               .plan = std::move(plan)});
}

Op combiner(Reduction reduction) {
  switch (reduction) {
    case Reduction::Product: return Op::Mul;
    case Reduction::Min: return Op::Min;
    case Reduction::Max: return Op::Max;
    default: return Op::Add;
  }
}

Expr identity(Reduction reduction, DType dtype) {
  if (reduction != Reduction::Min && reduction != Reduction::Max) {
    return Expr::integer(dtype, reduction == Reduction::Product ? 1 : 0);
  }
  const bool highest = reduction == Reduction::Min;
  if (is_float(dtype)) return Expr::real(dtype, highest ? INFINITY : -INFINITY);
  if (!is_signed_integer(dtype)) return Expr::integer(dtype, highest ? -1 : 0);
  const int64_t largest = kInt64Max >> (64 - bit_width(dtype));
  return Expr::integer(dtype, highest ? largest : ~largest);
}

Expr reduce(Reduction reduction, std::vector<Range> ranges, const Expr& body, PlanRef plan) {
  if (ranges.empty()) return body;
  const auto is_empty = [](const Range& range) { return range.begin == range.end; };
  if (std::ranges::any_of(ranges, is_empty)) return identity(reduction, body.dtype());
  if (reduction >= Reduction::FusedSum && body.op() != Op::Mul) reduction = Reduction::Sum;
  return Expr({.op = Op::Reduce,
               .dtype = body.dtype(),
               .operands = {body},
               .reduction = reduction,
               .ranges = std::move(ranges),
               .plan = std::move(plan)});
}

Expr follow(const Dim& cursor, const Expr& start, const Expr& step, int64_t most_steps) {
  if (most_steps == 0) return cast(start, DType::I64);
  return Expr({.op = Op::Follow,
               .dtype = DType::I64,
               .operands = {cast(step, DType::I64), cast(start, DType::I64)},
               .integer = most_steps,
               .ranges = {Range::whole(cursor)}});
}

Expr require(const Expr& condition, const Expr& value, std::string message) {
  if (condition.is(1)) return value;
  return Expr({.op = Op::Require,
               .dtype = value.dtype(),
               .operands = {condition, value},
               .message = std::move(message)});
}

Expr require_index(const Expr& condition, const Expr& value, std::string message, const Expr& index,
                   const Dim& lowest, const Dim& highest) {
  if (condition.is(1)) return value;
  return Expr({.op = Op::Require,
               .dtype = value.dtype(),
               .operands = {condition, value, cast(index, DType::I64), lowest, highest},
               .message = std::move(message)});
}

}  // namespace oj
