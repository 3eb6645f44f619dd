#include "jit/opencl/scalars.h"

#include <bit>

#include "core/ir/scalar.h"

namespace oj::opencl {
namespace {

// Only matrix products may fuse a multiplication with an addition. Elsewhere that could move a
// result across a floor or a rounding, and change it by a whole step.
constexpr std::string_view kPrelude = R"(#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#pragma OPENCL FP_CONTRACT OFF

// Kahan's summation, of scalars or vectors. An infinite sum has nothing to make up for.
#define ADD_COMPENSATED(type, total, lost, term) { \
  const type addend = (term) + lost; \
  const type raised = total + addend; \
  lost = isfinite(raised) ? addend - (raised - total) : (type)0; \
  total = raised; }

#define UNROLL _Pragma("unroll")

#ifdef WIDE_INDICES
typedef long idx;
typedef ulong uidx;
#else
typedef int idx;
typedef uint uidx;
#endif

// `call` holds the launch's first group, its first step, the end of its steps, and twice its ticket.
// The first fault of a run leaves its ticket and its status in `fault`, where later launches look for
// it. Launches with a ticket take turns at two places for it, as the lowest bit of `call.w`
// says. So none reads what it may write.
static void report(global long* fault, long4 call, long status) {
  if (atomic_cmpxchg((global int*)fault + call.w % 2, 0, (int)(call.w / 2)) == 0) fault[1] = status;
}

static bool follows_fault(global long* fault, long4 call) {
  global int* const tickets = (global int*)fault;
  const int earlier = call.w < 2 ? tickets[0] | tickets[1] : tickets[1 - call.w % 2];
  if (earlier != 0 && call.w >= 2) atomic_xchg(tickets + call.w % 2, earlier);
  return earlier != 0;
}

static idx floor_div(idx a, idx b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static float round_to_f16(float x) {
  ushort bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return vload_half(0, (half*)&bits);
}

static ushort to_bf16(float x) {
  const uint bits = as_uint(x);
  return (isnan(x) ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static float from_bf16(ushort bits) { return as_float((uint)bits << 16); }
)";

std::string spell_cast(const std::string& x, DType from, DType to) {
  if (to == DType::Bool) return x + " != 0";
  if (!is_float(from) || is_float(to)) return format("({}){}", type_name(to), x);
  return format("isnan({0}) ? 0 : ({1})convert_{2}_sat({0})", x, type_name(to),
                type_name(saturation_type(to)));
}

std::string spell_real_binary(Op op, const std::string& a, const std::string& b) {
  switch (op) {
    case Op::Add: return format("{} + {}", a, b);
    case Op::Sub: return format("{} - {}", a, b);
    case Op::Mul: return format("{} * {}", a, b);
    case Op::Div: return format("{} / {}", a, b);
    case Op::Rem: return format("fmod({}, {})", a, b);
    case Op::Pow: return format("pow({}, {})", a, b);
    case Op::Min: return format("{1} < {0} || isnan({1}) ? {1} : {0}", a, b);
    case Op::Max: return format("{1} > {0} || isnan({1}) ? {1} : {0}", a, b);
    default: internal_error("{} is not an operation on two floats", op);
  }
}

/// In these, {0} and {1} are the operands and {2} is the type in which they wrap.
const char* integer_pattern(Op op, DType dtype) {
  const bool is_signed = is_signed_integer(dtype);
  switch (op) {
    case Op::Add: return "({2}){0} + ({2}){1}";
    case Op::Sub: return "({2}){0} - ({2}){1}";
    case Op::Mul: return "({2}){0} * ({2}){1}";
    case Op::Div:
      return is_signed ? "{1} == 0 ? 0 : {1} == -1 ? -({2}){0} : {0} / {1}"
                       : "{1} == 0 ? 0 : {0} / {1}";
    case Op::Rem:
      return is_signed ? "{1} == 0 || {1} == -1 ? 0 : {0} % {1}" : "{1} == 0 ? 0 : {0} % {1}";
    case Op::Min: return "{0} < {1} ? {0} : {1}";
    case Op::Max: return "{0} < {1} ? {1} : {0}";
    case Op::And: return "{0} & {1}";
    case Op::Or: return "{0} | {1}";
    case Op::Xor: return "{0} ^ {1}";
    case Op::ShiftLeft: return "(ulong){1} < 64 ? (ulong){0} << {1} : 0";
    case Op::ShiftRight:
      return is_signed ? "(long){0} >> min((ulong){1}, 63UL)"
                       : "(ulong){1} < 64 ? (ulong){0} >> {1} : 0";
    case Op::Neg: return "-({2}){0}";
    case Op::Abs: return "{0} < 0 ? -({2}){0} : {0}";
    case Op::Not: return dtype == DType::Bool ? "!{0}" : "~{0}";
    default: internal_error("{} is not an operation on integers", op);
  }
}

std::string spell_integer(Op op, DType dtype, const std::string& a, const std::string& b) {
  return format("({})({})", type_name(dtype),
                format(integer_pattern(op, dtype), a, b, ring_name(dtype)));
}

std::string spell_real_unary(Op op, const std::string& x) {
  switch (op) {
    case Op::Neg: return "-" + x;
    case Op::Abs: return format("fabs({})", x);
    case Op::Round: return format("rint({})", x);
    case Op::RoundToF16: return format("round_to_f16({})", x);
    case Op::RoundToBF16: return format("from_bf16(to_bf16({}))", x);
    default: return format("{}({})", op, x);
  }
}

}  // namespace

std::string_view prelude() { return kPrelude; }

std::string type_name(DType dtype) {
  if (dtype == DType::Bool) return "bool";
  if (is_float(dtype)) return dtype == DType::F64 ? "double" : "float";
  const int64_t bytes = byte_size(dtype);
  const char* name = bytes == 1 ? "char" : bytes == 2 ? "short" : bytes == 4 ? "int" : "long";
  return format("{}{}", is_signed_integer(dtype) ? "" : "u", name);
}

std::string ring_name(DType dtype) {
  if (is_float(dtype)) return type_name(dtype);
  return byte_size(dtype) == 8 ? "ulong" : "uint";
}

std::string storage_name(DType dtype) {
  if (dtype == DType::F16) return "half";
  if (dtype == DType::BF16) return "ushort";
  return dtype == DType::Bool ? "uchar" : type_name(arithmetic_type(dtype));
}

std::string spell_constant(const Expr& constant) {
  const DType dtype = constant.dtype();
  if (!is_float(dtype)) {
    if (constant->integer == kInt64Min) return format("(({})LONG_MIN)", type_name(dtype));
    return format("(({}){}L)", type_name(dtype), constant->integer);
  }
  const double wide = constant->real;
  if (dtype == DType::F64) {
    return std::isfinite(wide) ? format("({:.16e})", wide)
                               : format("as_double({:#x}UL)", std::bit_cast<uint64_t>(wide));
  }
  const auto narrow = static_cast<float>(wide);
  return std::isfinite(narrow) ? format("({:.8e}f)", narrow)
                               : format("as_float({:#x}U)", std::bit_cast<uint32_t>(narrow));
}

std::string spell_binary(Op op, DType dtype, const std::string& a, const std::string& b) {
  if (is_comparison(op))
    return format("{} {} {}", a, op == Op::Equal ? "==" : op == Op::Less ? "<" : "<=", b);
  return is_float(dtype) ? spell_real_binary(op, a, b) : spell_integer(op, dtype, a, b);
}

std::string spell_operation(const Expr& expr, const std::vector<std::string>& operands) {
  const Op op = expr.op();
  const DType from = expr[0].dtype();
  const std::string& x = operands.front();
  if (op == Op::Select) return format("{} ? {} : {}", x, operands[1], operands[2]);
  if (op == Op::MulAdd) return format("{} * {} + {}", x, operands[1], operands[2]);
  if (op == Op::Cast) return spell_cast(x, from, expr.dtype());
  if (op == Op::Bitcast) return format("as_{}({})", type_name(expr.dtype()), x);
  if (is_binary(op)) return spell_binary(op, from, x, operands[1]);
  return is_float(from) ? spell_real_unary(op, x) : spell_integer(op, from, x, "");
}

std::string spell_load(DType dtype, const std::string& buffer, const std::string& position) {
  if (dtype == DType::F16) return format("vload_half({}, {})", position, buffer);
  return format(dtype == DType::BF16 ? "from_bf16({}[{}])" : "{}[{}]", buffer, position);
}

std::string spell_store(DType dtype, const std::string& buffer, const std::string& position,
                        const std::string& value) {
  if (dtype == DType::F16) return format("vstore_half_rte({}, {}, {});", value, position, buffer);
  return format(dtype == DType::BF16 ? "{}[{}] = to_bf16({});" : "{}[{}] = {};", buffer, position,
                value);
}

}  // namespace oj::opencl
