#pragma once

// What the opaque handles of this layer hold, and the differences between LLVM's versions.

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Triple.h>

#include "jit/emit/function.h"
#include "jit/emit/module.h"

namespace llvm {
class TargetMachine;
}

namespace oj::emit {

struct Module::State {
  llvm::LLVMContext context;
  llvm::Module module{"onnxjit", context};
  std::shared_ptr<llvm::TargetMachine> machine;
  std::vector<const llvm::Function*> with_tight_loops;
};

struct Function::State {
  explicit State(llvm::Function* empty)
      : builder(llvm::BasicBlock::Create(empty->getContext(), "", empty)), function(empty) {}

  llvm::IRBuilder<> builder;
  llvm::Function* function;

  /// For each open construct, the block before it, which is left open for hoisted code.
  std::vector<llvm::BasicBlock*> preheaders;
};

llvm::Type* to_llvm(llvm::LLVMContext& context, Type type);

inline llvm::IRBuilder<>& builder_of(const Val& value) { return value.function().state().builder; }

inline llvm::Intrinsic::ID intrinsic_named(const std::string& name) {
#if LLVM_VERSION_MAJOR >= 20
  return llvm::Intrinsic::lookupIntrinsicID(name);
#else
  return llvm::Function::lookupIntrinsicID(name);
#endif
}

#if LLVM_VERSION_MAJOR >= 21
inline llvm::Triple triple_argument(const std::string& triple) { return llvm::Triple(triple); }
#else
inline std::string triple_argument(const std::string& triple) { return triple; }
#endif

}  // namespace oj::emit
