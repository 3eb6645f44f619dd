#include "jit/emit/operations.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>

#include <bit>
#include <numeric>

#include "core/ir/scalar.h"
#include "jit/emit/llvm_state.h"

namespace oj::emit {
namespace {

using llvm::Intrinsic::ID;

Val like(const Val& model, llvm::Value* value, DType dtype) {
  return {model.function(), value, {dtype, model.lanes()}};
}
Val like(const Val& model, llvm::Value* value) { return like(model, value, model.dtype()); }

llvm::Type* type_like(const Val& model, DType dtype) {
  return to_llvm(builder_of(model).getContext(), {dtype, model.lanes()});
}

Val intrinsic(ID id, const Val& a) {
  return like(a, builder_of(a).CreateUnaryIntrinsic(id, a.raw()));
}

// One instruction on x86 passes on a NaN in `a`; the second operand needs a test of its own.
Val float_extreme(Op op, const Val& a, const Val& b) {
  if (a.is_constant() && !b.is_constant()) return float_extreme(op, b, a);
  const Val extreme = select(op == Op::Min ? b < a : b > a, b, a);
  if (a.lanes() == 1 || a.function().target().has("avx512f"))
    return select(equal(b, b), extreme, b);
  // Without mask registers a blend is slow, and all ones are a NaN too.
  const DType bits = a.dtype() == DType::F32 ? DType::I32 : DType::I64;
  return bitcast(bitcast(extreme, bits) | -cast(~equal(b, b), bits), a.dtype());
}

Val float_binary(Op op, const Val& a, const Val& b) {
  llvm::IRBuilder<>& builder = builder_of(a);
  switch (op) {
    case Op::Add: return like(a, builder.CreateFAdd(a.raw(), b.raw()));
    case Op::Sub: return like(a, builder.CreateFSub(a.raw(), b.raw()));
    case Op::Mul: return like(a, builder.CreateFMul(a.raw(), b.raw()));
    case Op::Div: return like(a, builder.CreateFDiv(a.raw(), b.raw()));
    case Op::Min:
    case Op::Max: return float_extreme(op, a, b);
    case Op::Equal: return like(a, builder.CreateFCmpOEQ(a.raw(), b.raw()), DType::Bool);
    case Op::Less: return like(a, builder.CreateFCmpOLT(a.raw(), b.raw()), DType::Bool);
    case Op::LessEqual: return like(a, builder.CreateFCmpOLE(a.raw(), b.raw()), DType::Bool);
    default: internal_error("{} on floats is not an instruction", op);
  }
}

/// CPUs divide integers one by one, but floats in lanes. The truncated quotient is exact in a type
/// that has more digits than the operands.
Val divide_as_floats(const Val& a, const Val& b) {
  const DType real = bit_width(a.dtype()) <= 16 ? DType::F32 : DType::F64;
  llvm::Value* quotient = (cast(a, real) / cast(b, real)).raw();
  llvm::IRBuilder<>& builder = builder_of(a);
  return like(a, is_signed_integer(a.dtype()) ? builder.CreateFPToSI(quotient, a.raw()->getType())
                                              : builder.CreateFPToUI(quotient, a.raw()->getType()));
}

// The divisors that would trap are replaced, and their results put right afterwards.
Val integer_divide(Op op, const Val& a, const Val& b) {
  llvm::IRBuilder<>& builder = builder_of(a);
  const bool is_signed = is_signed_integer(a.dtype());
  const Val by_zero = equal(b, 0);
  const Val by_minus_one = is_signed ? equal(b, -1) : a.function().integer(DType::Bool, 0);
  const Val divisor = select(by_zero | by_minus_one, operand(1, a), b);
  const bool in_floats = a.lanes() > 1 && bit_width(a.dtype()) <= 32 && !b.is_constant();
  const Val quotient = in_floats   ? divide_as_floats(a, divisor)
                       : is_signed ? like(a, builder.CreateSDiv(a.raw(), divisor.raw()))
                                   : like(a, builder.CreateUDiv(a.raw(), divisor.raw()));
  if (op == Op::Rem) return a - quotient * divisor;
  return select(by_zero, operand(0, a), select(by_minus_one, -a, quotient));
}

Val shift(Op op, const Val& a, const Val& b) {
  llvm::IRBuilder<>& builder = builder_of(a);
  const Val widest = splat(operand(bit_width(a.dtype()) - 1, a), a.lanes());
  const Val is_within = like(a, builder.CreateICmpULE(b.raw(), widest.raw()), DType::Bool);
  llvm::Value* bits = select(is_within, b, widest).raw();
  if (op == Op::ShiftRight && is_signed_integer(a.dtype()))
    return like(a, builder.CreateAShr(a.raw(), bits));
  llvm::Value* shifted =
      op == Op::ShiftLeft ? builder.CreateShl(a.raw(), bits) : builder.CreateLShr(a.raw(), bits);
  return select(is_within, like(a, shifted), operand(0, a));
}

Val integer_binary(Op op, const Val& a, const Val& b) {
  llvm::IRBuilder<>& builder = builder_of(a);
  const bool is_signed = is_signed_integer(a.dtype());
  const auto compare = [&](llvm::CmpInst::Predicate predicate) {
    if (is_signed && predicate != llvm::CmpInst::ICMP_EQ)
      predicate = llvm::ICmpInst::getSignedPredicate(predicate);
    return like(a, builder.CreateICmp(predicate, a.raw(), b.raw()), DType::Bool);
  };
  const bool is_bool = a.dtype() == DType::Bool;
  switch (op) {
    case Op::Add: return is_bool ? a | b : like(a, builder.CreateAdd(a.raw(), b.raw()));
    case Op::Sub: return like(a, builder.CreateSub(a.raw(), b.raw()));
    case Op::Mul: return like(a, builder.CreateMul(a.raw(), b.raw()));
    case Op::Div:
    case Op::Rem: return integer_divide(op, a, b);
    case Op::Min: return select(a < b, a, b);
    case Op::Max: return select(a < b, b, a);
    case Op::And: return like(a, builder.CreateAnd(a.raw(), b.raw()));
    case Op::Or: return like(a, builder.CreateOr(a.raw(), b.raw()));
    case Op::Xor: return like(a, builder.CreateXor(a.raw(), b.raw()));
    case Op::ShiftLeft:
    case Op::ShiftRight: return shift(op, a, b);
    case Op::Equal: return compare(llvm::CmpInst::ICMP_EQ);
    case Op::Less: return compare(llvm::CmpInst::ICMP_ULT);
    case Op::LessEqual: return compare(llvm::CmpInst::ICMP_ULE);
    default: internal_error("{} on integers is not an instruction", op);
  }
}

// LLVM's saturating conversion works lane by lane on x86, so the limits are put in by hand.
Val float_to_integer(const Val& value, DType dtype) {
  llvm::IRBuilder<>& builder = builder_of(value);
  const DType wide = saturation_type(dtype);
  const bool is_signed = is_signed_integer(wide);
  const double limit = std::ldexp(1.0, bit_width(wide) - (is_signed ? 1 : 0));
  const Val too_large = value >= limit;
  const Val safe = select(value < limit, max(value, is_signed ? -limit : 0.0), operand(0.0, value));
  llvm::Value* converted = is_signed ? builder.CreateFPToSI(safe.raw(), type_like(value, wide))
                                     : builder.CreateFPToUI(safe.raw(), type_like(value, wide));
  const Val largest = value.function().integer(wide, identity(Reduction::Min, wide)->integer);
  return cast(select(too_large, largest, like(value, converted, wide)), dtype);
}

}  // namespace

Val splat(const Val& value, int lanes) {
  if (value.lanes() == lanes) return value;
  if (value.lanes() != 1) internal_error("{} lanes meet {}", value.lanes(), lanes);
  return {value.function(),
          builder_of(value).CreateVectorSplat(lanes, value.raw()),
          {value.dtype(), lanes}};
}

Val binary(Op op, const Val& a, const Val& b) {
  if (a.dtype() != b.dtype()) internal_error("{} of {} and {}", op, a.dtype(), b.dtype());
  if ((op == Op::Add && b.constant() == 0) || (op == Op::Mul && b.constant() == 1)) return a;
  const int lanes = std::max(a.lanes(), b.lanes());
  return (is_float(a.dtype()) ? float_binary : integer_binary)(op, splat(a, lanes),
                                                               splat(b, lanes));
}

Val unary(Op op, const Val& a) {
  llvm::IRBuilder<>& builder = builder_of(a);
  const bool is_real = is_float(a.dtype());
  switch (op) {
    case Op::Neg:
      return like(a, is_real ? builder.CreateFNeg(a.raw()) : builder.CreateNeg(a.raw()));
    case Op::Abs: return is_real ? intrinsic(llvm::Intrinsic::fabs, a) : select(a < 0, -a, a);
    case Op::Not: return like(a, builder.CreateNot(a.raw()));
    case Op::Floor: return intrinsic(llvm::Intrinsic::floor, a);
    case Op::Ceil: return intrinsic(llvm::Intrinsic::ceil, a);
    case Op::Round: return intrinsic(llvm::Intrinsic::nearbyint, a);
    case Op::Sqrt: return intrinsic(llvm::Intrinsic::sqrt, a);
    default: internal_error("{} is not an instruction", op);
  }
}

Val select(const Val& condition, const Val& if_true, const Val& if_false) {
  const int lanes = std::max({condition.lanes(), if_true.lanes(), if_false.lanes()});
  const Val a = splat(if_true, lanes);
  const Val b = splat(if_false, lanes);
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(condition.raw())) {
    if (known->isAllOnesValue() || known->isNullValue()) return known->isNullValue() ? b : a;
  }
  return like(a, builder_of(a).CreateSelect(condition.raw(), a.raw(), b.raw()));
}

Val truncate_in_range(const Val& value) {
  llvm::Value* number = select(equal(value, value), value, operand(0.0, value)).raw();
  return like(value, builder_of(value).CreateFPToSI(number, type_like(value, DType::I32)),
              DType::I32);
}

Val cast(const Val& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  if (dtype == DType::Bool) return ~equal(value, 0);
  if (is_float(value.dtype()) && !is_float(dtype)) return float_to_integer(value, dtype);
  llvm::Type* type = type_like(value, dtype);
  const auto opcode = llvm::CastInst::getCastOpcode(value.raw(), is_signed_integer(value.dtype()),
                                                    type, is_signed_integer(dtype));
  return like(value, builder_of(value).CreateCast(opcode, value.raw(), type), dtype);
}

Val bitcast(const Val& value, DType dtype) {
  return like(value, builder_of(value).CreateBitCast(value.raw(), type_like(value, dtype)), dtype);
}

Val reinterpret(const Val& vector, DType dtype) {
  const Type type{dtype, vector.lanes() * bit_width(vector.dtype()) / bit_width(dtype)};
  llvm::IRBuilder<>& builder = builder_of(vector);
  return {vector.function(),
          builder.CreateBitCast(vector.raw(), to_llvm(builder.getContext(), type)), type};
}

Val address_bits(const Val& address) {
  return like(address,
              builder_of(address).CreatePtrToInt(address.raw(), type_like(address, DType::I64)),
              DType::I64);
}

Val native_f16_to_f32(const Val& bits) { return cast(bitcast(bits, DType::F16), DType::F32); }
Val native_f32_to_f16(const Val& value) { return bitcast(cast(value, DType::F16), DType::U16); }

Val multiply_add(const Val& a, const Val& b, const Val& c) {
  if (!is_float(a.dtype())) return a * b + c;
  const int lanes = std::max({a.lanes(), b.lanes(), c.lanes()});
  const Val first = splat(a, lanes);
  return like(first, builder_of(a).CreateIntrinsic(
                         llvm::Intrinsic::fmuladd, {first.raw()->getType()},
                         {first.raw(), splat(b, lanes).raw(), splat(c, lanes).raw()}));
}

Val divide_indices(const Val& a, const Val& b) {
  const int lanes = std::max(a.lanes(), b.lanes());
  const Val first = splat(a, lanes);
  const bool is_shift = b.constant() && std::has_single_bit(static_cast<uint64_t>(*b.constant()));
  if (lanes > 1 && !is_shift) return divide_as_floats(first, b);
  return like(first, builder_of(a).CreateUDiv(first.raw(), splat(b, lanes).raw()));
}

Val pick_lanes(const Val& a, const Val& b, const std::vector<int>& picks) {
  return {a.function(),
          builder_of(a).CreateShuffleVector(a.raw(), b.raw(), picks),
          {a.dtype(), static_cast<int>(picks.size())}};
}

Val slice(const Val& vector, int first, int count) {
  if (count == vector.lanes()) return vector;
  if (count == 1)
    return {vector.function(),
            builder_of(vector).CreateExtractElement(vector.raw(), first),
            {vector.dtype()}};
  std::vector<int> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return pick_lanes(vector, vector, picks);
}

Val join_lanes(const std::vector<Val>& parts) {
  if (parts.size() == 1) return parts.front();
  int lanes = 0;
  for (const Val& part : parts) lanes += part.lanes();
  const Val& first = parts.front();
  const auto vectors = map_to_vector(parts, [](const Val& part) { return part.raw(); });
  return {first.function(),
          llvm::concatenateVectors(builder_of(first), vectors),
          {first.dtype(), lanes}};
}

Val call_intrinsic(const std::string& name, Type result, const std::vector<Val>& arguments,
                   const std::vector<Type>& overloads) {
  Function& function = arguments.front().function();
  llvm::IRBuilder<>& builder = function.state().builder;
  llvm::Module& module = function.module().state().module;
  const llvm::Intrinsic::ID id = intrinsic_named(name);
  const auto types =
      map_to_vector(overloads, [&](Type each) { return to_llvm(builder.getContext(), each); });
  llvm::FunctionType* type = llvm::Intrinsic::getType(builder.getContext(), id, types);
  // How a vector is cut into lanes differs from one version of LLVM to the next.
  std::vector<llvm::Value*> values;
  values.reserve(arguments.size());
  for (const Val& argument : arguments)
    values.push_back(builder.CreateBitCast(argument.raw(), type->getParamType(values.size())));
  llvm::Value* value = builder.CreateCall(
      module.getOrInsertFunction(llvm::Intrinsic::getName(id, types, &module, type), type), values);
  return {function, builder.CreateBitCast(value, to_llvm(builder.getContext(), result)), result};
}

Val in_order(const Val& vector) {
  const bool is_arm = vector.function().target().triple.starts_with("aarch64");
  llvm::Type* type = vector.raw()->getType();
  llvm::InlineAsm* nothing = llvm::InlineAsm::get(llvm::FunctionType::get(type, {type}, false), "",
                                                  is_arm ? "=w,0" : "=v,0", true);
  return {vector.function(), builder_of(vector).CreateCall(nothing, {vector.raw()}), vector.type()};
}

Val any_lane(const Val& flags) {
  if (flags.lanes() == 1) return flags;
  return {flags.function(), builder_of(flags).CreateOrReduce(flags.raw()), {DType::Bool}};
}

Val fold_lanes(Op op, const Val& vector) {
  const int half = vector.lanes() / 2;
  if (half == 0) return vector;
  const Val folded = fold_lanes(op, binary(op, slice(vector, 0, half), slice(vector, half, half)));
  return vector.lanes() % 2 == 0 ? folded : binary(op, folded, slice(vector, 2 * half, 1));
}

}  // namespace oj::emit
