// Functions, their constants and calls, their control flow and their memory.
#include <llvm/IR/MDBuilder.h>

#include "jit/emit/llvm_state.h"
#include "jit/emit/operations.h"

namespace oj::emit {
namespace {

using llvm::BasicBlock;

BasicBlock* add_block(Function::State& state) {
  return BasicBlock::Create(state.builder.getContext(), "", state.function);
}

/// Emits `body` from the block `first` on, with the current block left open for hoisted code.
/// Returns that block as it then is; the caller ends it.
BasicBlock* open_construct(Function::State& state, BasicBlock* first, FunctionRef<void()> body) {
  state.preheaders.push_back(state.builder.GetInsertBlock());
  state.builder.SetInsertPoint(first);
  body();
  BasicBlock* preheader = state.preheaders.back();
  state.preheaders.pop_back();
  return preheader;
}

llvm::Value* allocate_on_stack(Function::State& state, llvm::Type* type) {
  BasicBlock& entry = state.function->getEntryBlock();
  return llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
}

/// The type that an element has in memory.
DType memory_type(DType element) {
  if (element == DType::Bool) return DType::U8;
  return element == DType::F16 || element == DType::BF16 ? DType::U16 : arithmetic_type(element);
}

/// `mask`, in a form from which LLVM cannot tell that any lane is false.
Val opaque(const Val& mask) {
  Function& function = mask.function();
  llvm::IRBuilder<>& builder = builder_of(mask);
  llvm::Value* zero =
      builder.CreateLoad(builder.getInt32Ty(), function.zeros().raw(), /*isVolatile=*/true);
  return mask | (splat(Val(function, zero, {DType::I32}), mask.lanes()) < 0);
}

/// On AVX2, LLVM 22 cuts a wide load into parts, and loads all of a part whose mask it then finds
/// to be all false.
Val mask_for_load(const Val& mask, Type type) {
  const Target& target = mask.function().target();
  const bool is_cut = type.lanes * byte_size(type.scalar) > target.vector_bytes;
  return is_cut && target.has("avx") && !target.has("avx512f") && !mask.is_constant() ? opaque(mask)
                                                                                      : mask;
}

/// On AVX-512, LLVM 22 folds a truncation into a masked store. If it then finds one lane true, it
/// stores that lane as it was before the truncation, over whatever follows.
Val mask_for_store(const Val& mask, DType stored) {
  const bool may_truncate = is_integer(stored) && byte_size(stored) < 8;
  return may_truncate && mask.function().target().has("avx512f") ? opaque(mask) : mask;
}

/// Elsewhere single loads are as fast as a gather, and with the microcode that guards Intel's
/// earlier CPUs against Downfall, several times as fast.
bool gathers_well(const Target& target) { return target.has("serialize"); }

}  // namespace

llvm::Type* to_llvm(llvm::LLVMContext& context, Type type) {
  llvm::Type* scalar = nullptr;
  switch (type.scalar) {
    case DType::Undefined: scalar = llvm::PointerType::get(context, 0); break;
    case DType::Bool: scalar = llvm::Type::getInt1Ty(context); break;
    case DType::F16: scalar = llvm::Type::getHalfTy(context); break;
    case DType::F32: scalar = llvm::Type::getFloatTy(context); break;
    case DType::F64: scalar = llvm::Type::getDoubleTy(context); break;
    default: scalar = llvm::Type::getIntNTy(context, bit_width(type.scalar));
  }
  return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
}

std::optional<int64_t> Val::constant() const {
  const auto* number = llvm::dyn_cast<llvm::ConstantInt>(value_);
  return number == nullptr ? std::nullopt : std::optional(number->getSExtValue());
}

bool Val::is_constant() const { return llvm::isa<llvm::Constant>(value_); }

Function::Function(Module& module, const std::string& name, const std::vector<Type>& parameters,
                   bool is_exported)
    : module_(module) {
  llvm::LLVMContext& context = module.state().context;
  const auto types = map_to_vector(parameters, [&](Type type) { return to_llvm(context, type); });
  auto* function = llvm::Function::Create(
      llvm::FunctionType::get(to_llvm(context, kIndex), types, false),
      is_exported ? llvm::Function::ExternalLinkage : llvm::Function::InternalLinkage, name,
      module.state().module);
  function->setDSOLocal(true);
  function->setDoesNotThrow();
  // Left to itself, LLVM splits 512-bit vectors on Intel's CPUs.
  const std::string vector_bits = format("{}", 8 * target().vector_bytes);
  function->addFnAttr("prefer-vector-width", vector_bits);
  function->addFnAttr("min-legal-vector-width", vector_bits);
  state_ = std::make_unique<State>(function);
  parameters_ = parameters;
}

Function::~Function() = default;

const Target& Function::target() const { return module_.target(); }
void Function::mark_tight_loops() { module_.state().with_tight_loops.push_back(state_->function); }

Val Function::parameter(size_t index) {
  return {*this, state_->function->getArg(index), parameters_.at(index)};
}
void Function::finish(const Val& result) { state_->builder.CreateRet(result.raw()); }

Val Function::integer(DType dtype, int64_t number) {
  if (is_float(dtype)) return real(dtype, static_cast<double>(number));
  llvm::Type* type = to_llvm(module_.state().context, {dtype});
  const llvm::APInt bits =
      llvm::APInt(64, static_cast<uint64_t>(number)).zextOrTrunc(type->getIntegerBitWidth());
  return {*this, llvm::ConstantInt::get(type, bits), {dtype}};
}

Val Function::real(DType dtype, double number) {
  return {*this, llvm::ConstantFP::get(to_llvm(module_.state().context, {dtype}), number), {dtype}};
}

Val Function::ramp(DType dtype, int lanes, int64_t step) {
  std::vector<llvm::Constant*> steps;
  steps.reserve(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    steps.push_back(llvm::cast<llvm::Constant>(integer(dtype, lane * step).raw()));
  return {*this, lanes == 1 ? steps.front() : llvm::ConstantVector::get(steps), {dtype, lanes}};
}

Pointer Function::local_array(DType element, int count) {
  llvm::Type* type =
      llvm::ArrayType::get(to_llvm(module_.state().context, {memory_type(element)}), count);
  return {{*this, allocate_on_stack(*state_, type), kAddress}, element};
}

Val Function::zeros() {
  llvm::Module& module = module_.state().module;
  llvm::GlobalVariable* global = module.getNamedGlobal("zeros");
  if (global == nullptr) {
    llvm::Type* type = llvm::ArrayType::get(state_->builder.getInt8Ty(), kZeroBytes);
    global = new llvm::GlobalVariable(module, type, true, llvm::GlobalValue::PrivateLinkage,
                                      llvm::Constant::getNullValue(type), "zeros");
    global->setAlignment(llvm::Align(kAlignment));
  }
  return {*this, global, kAddress};
}

Val Function::address_of(const std::string& name) {
  return {
      *this,
      module_.state().module.getOrInsertFunction(name, state_->builder.getInt64Ty()).getCallee(),
      kAddress};
}

Val Function::call(const Val& address, const std::vector<Val>& arguments) {
  const auto values = map_to_vector(arguments, [](const Val& argument) { return argument.raw(); });
  const auto types = map_to_vector(values, [](llvm::Value* value) { return value->getType(); });
  auto* type = llvm::FunctionType::get(state_->builder.getInt64Ty(), types, false);
  return {*this, state_->builder.CreateCall(type, address.raw(), values), kIndex};
}

Val Function::call_library(const std::string& name, const std::vector<Val>& arguments) {
  const auto values = map_to_vector(arguments, [](const Val& argument) { return argument.raw(); });
  const std::vector<llvm::Type*> types(values.size(), values.front()->getType());
  const llvm::FunctionCallee callee = module_.state().module.getOrInsertFunction(
      name, llvm::FunctionType::get(types.front(), types, false));
  llvm::CallInst* call = state_->builder.CreateCall(callee, values);
  call->addFnAttr(llvm::Attribute::NoBuiltin);
  return {*this, call, arguments.front().type()};
}

void Function::loop(const Val& begin, const Val& end, int64_t step,
                    FunctionRef<void(const Val&)> body) {
  if (begin.constant() && end.constant() && *end.constant() - *begin.constant() <= step) {
    if (*begin.constant() < *end.constant()) block([&] { body(begin); });
    return;
  }
  llvm::IRBuilder<>& builder = state_->builder;
  BasicBlock* head = add_block(*state_);
  BasicBlock* after = nullptr;
  llvm::PHINode* counter = nullptr;
  BasicBlock* preheader = open_construct(*state_, head, [&] {
    counter = builder.CreatePHI(builder.getInt64Ty(), 2);
    body({*this, counter, kIndex});
    llvm::Value* next = builder.CreateNSWAdd(counter, index(step).raw());
    counter->addIncoming(next, builder.GetInsertBlock());
    after = add_block(*state_);
    builder.CreateCondBr(builder.CreateICmpSLT(next, end.raw()), head, after);
  });
  builder.SetInsertPoint(preheader);
  builder.CreateCondBr(builder.CreateICmpSLT(begin.raw(), end.raw()), head, after);
  counter->addIncoming(begin.raw(), preheader);
  builder.SetInsertPoint(after);
}

void Function::repeat(FunctionRef<Val()> body) {
  llvm::IRBuilder<>& builder = state_->builder;
  BasicBlock* head = add_block(*state_);
  BasicBlock* after = add_block(*state_);
  BasicBlock* preheader =
      open_construct(*state_, head, [&] { builder.CreateCondBr(body().raw(), head, after); });
  llvm::IRBuilder<>(preheader).CreateBr(head);
  builder.SetInsertPoint(after);
}

void Function::branch(const Val& condition, FunctionRef<void()> if_true,
                      FunctionRef<void()> if_false) {
  if (condition.constant()) return block(*condition.constant() != 0 ? if_true : if_false);
  llvm::IRBuilder<>& builder = state_->builder;
  BasicBlock* first = add_block(*state_);
  BasicBlock* second = add_block(*state_);
  BasicBlock* after = add_block(*state_);
  for (const auto& [start, body] : {std::pair(first, if_true), std::pair(second, if_false)}) {
    BasicBlock* preheader = open_construct(*state_, start, body);
    builder.CreateBr(after);
    builder.SetInsertPoint(preheader);
  }
  builder.CreateCondBr(condition.raw(), first, second);
  builder.SetInsertPoint(after);
}

void Function::rarely(const Val& condition, FunctionRef<void()> body) {
  if (condition.constant()) return when(condition, body);
  llvm::IRBuilder<>& builder = state_->builder;
  BasicBlock* first = add_block(*state_);
  BasicBlock* after = add_block(*state_);
  BasicBlock* preheader = open_construct(*state_, first, body);
  builder.CreateBr(after);
  builder.SetInsertPoint(preheader);
  builder.CreateCondBr(condition.raw(), first, after,
                       llvm::MDBuilder(builder.getContext()).createUnlikelyBranchWeights());
  builder.SetInsertPoint(after);
}

void Function::poll_cancellation() {
  llvm::IRBuilder<>& builder = state_->builder;
  const llvm::FunctionCallee should_stop =
      module_.state().module.getOrInsertFunction("onnxjit_should_stop", builder.getInt64Ty());
  rarely(Val(*this, builder.CreateCall(should_stop), kIndex) > 0, [&] {
    finish(index(0));
    builder.SetInsertPoint(add_block(*state_));
  });
}

void Function::block(FunctionRef<void()> body) {
  BasicBlock* first = add_block(*state_);
  llvm::IRBuilder<>(open_construct(*state_, first, body)).CreateBr(first);
}

size_t Function::depth() const { return state_->preheaders.size(); }

void Function::hoisted(size_t depth, FunctionRef<void()> body) {
  std::vector<BasicBlock*>& preheaders = state_->preheaders;
  if (depth >= preheaders.size()) return body();
  BasicBlock* current = state_->builder.GetInsertBlock();
  std::vector<BasicBlock*> hidden = subrange(preheaders, depth);
  preheaders.resize(depth);
  state_->builder.SetInsertPoint(hidden.front());
  body();
  hidden.front() = state_->builder.GetInsertBlock();
  append(preheaders, hidden);
  state_->builder.SetInsertPoint(current);
}

Variable::Variable(const Val& initial)
    : slot_(initial.function(),
            allocate_on_stack(initial.function().state(), initial.raw()->getType()), kAddress),
      type_(initial.type()) {
  set(initial);
}

Val Variable::get() const {
  llvm::IRBuilder<>& builder = builder_of(slot_);
  return {slot_.function(), builder.CreateLoad(to_llvm(builder.getContext(), type_), slot_.raw()),
          type_};
}

void Variable::set(const Val& value) const {
  builder_of(slot_).CreateStore(splat(value, type_.lanes).raw(), slot_.raw());
}

Pointer Pointer::operator+(const Val& offset) const {
  llvm::IRBuilder<>& builder = builder_of(address);
  llvm::Value* moved = builder.CreateGEP(to_llvm(builder.getContext(), {memory_type(element)}),
                                         address.raw(), offset.raw());
  return {
      {address.function(), moved, {DType::Undefined, std::max(address.lanes(), offset.lanes())}},
      element};
}

Pointer Pointer::operator+(int64_t offset) const {
  return offset == 0 ? *this : *this + address.function().index(offset);
}

DType Pointer::loaded_type() const {
  return element == DType::Bool ? element : memory_type(element);
}

Val Pointer::load(int lanes, const Mask& mask) const {
  Function& function = address.function();
  llvm::IRBuilder<>& builder = builder_of(address);
  const Type type{memory_type(element), std::max(lanes, address.lanes())};
  llvm::Type* loaded = to_llvm(builder.getContext(), type);
  llvm::Value* zero = llvm::Constant::getNullValue(loaded);
  llvm::Value* value = nullptr;
  if (address.lanes() > 1 && (!gathers_well(function.target()) || byte_size(type.scalar) < 4)) {
    const Val safe = mask ? select(*mask, address, function.zeros()) : address;
    return load_lanes(element, type.lanes, [&](int lane) { return slice(safe, lane, 1); });
  }
  if (address.lanes() > 1) {
    value = builder.CreateMaskedGather(loaded, address.raw(), llvm::Align(1),
                                       mask ? splat(*mask, type.lanes).raw() : nullptr, zero);
  } else if (mask && mask->lanes() > 1) {
    value = builder.CreateMaskedLoad(loaded, address.raw(), llvm::Align(1),
                                     mask_for_load(*mask, type).raw(), zero);
  } else {
    const Val source = mask ? select(*mask, address, function.zeros()) : address;
    value = builder.CreateAlignedLoad(loaded, source.raw(), llvm::Align(1));
  }
  const Val result(function, value, type);
  return element == DType::Bool ? ~equal(result, 0) : result;
}

Val load_lanes(DType element, int lanes, FunctionRef<Val(int)> address_of) {
  const DType stored = memory_type(element);
  Val result = splat(Pointer{address_of(0), stored}.load(), lanes);
  for (int lane = 1; lane < lanes; ++lane) {
    llvm::Value* loaded = Pointer{address_of(lane), stored}.load().raw();
    result = {result.function(), builder_of(result).CreateInsertElement(result.raw(), loaded, lane),
              result.type()};
  }
  return element == DType::Bool ? ~equal(result, 0) : result;
}

void Pointer::store(const Val& value, const Mask& mask) const {
  llvm::IRBuilder<>& builder = builder_of(address);
  const int lanes = std::max({value.lanes(), address.lanes(), mask ? mask->lanes() : 1});
  llvm::Value* stored = splat(element == DType::Bool ? cast(value, DType::U8) : value, lanes).raw();
  if (address.lanes() > 1) {
    builder.CreateMaskedScatter(stored, address.raw(), llvm::Align(1),
                                mask ? splat(*mask, lanes).raw() : nullptr);
  } else if (mask && mask->lanes() > 1) {
    builder.CreateMaskedStore(stored, address.raw(), llvm::Align(1),
                              mask_for_store(*mask, memory_type(element)).raw());
  } else if (mask) {
    address.function().when(*mask, [&] { store(value); });
  } else {
    builder.CreateAlignedStore(stored, address.raw(), llvm::Align(1));
  }
}

void Pointer::prefetch(bool into_first_level) const {
  llvm::IRBuilder<>& builder = builder_of(address);
  // The arguments say: for reading, how close to keep it, and that it is data.
  builder.CreateIntrinsic(llvm::Intrinsic::prefetch, {address.raw()->getType()},
                          {address.raw(), builder.getInt32(0),
                           builder.getInt32(into_first_level ? 3 : 2), builder.getInt32(1)});
}

}  // namespace oj::emit
