#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>

#include <mutex>

#include "core/base/cancellation.h"
#include "core/os/cpu_features.h"
#include "core/os/machine.h"
#include "jit/emit/failures.h"
#include "jit/emit/llvm_state.h"

namespace oj::emit {
namespace {

void switch_on(const char* name) {
  if (auto* option = llvm::cl::getRegisteredOptions().lookup(name))
    option->addOccurrence(0, option->ArgStr, "true");
}

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    make_llvm_throw();
#define ONNXJIT_INITIALIZE(Architecture)      \
  LLVMInitialize##Architecture##TargetInfo(); \
  LLVMInitialize##Architecture##Target();     \
  LLVMInitialize##Architecture##TargetMC();   \
  LLVMInitialize##Architecture##AsmPrinter();
    ONNXJIT_INITIALIZE(X86)
    ONNXJIT_INITIALIZE(AArch64)
    ONNXJIT_INITIALIZE(SystemZ)
#undef ONNXJIT_INITIALIZE
    // This pass aborts on a masked store that has been split into plain ones of unknown size.
    switch_on("x86-disable-avoid-SFB");
    // `optimize` runs it on the functions that ask for it.
    switch_on("disable-lsr");
  });
}

const llvm::Target& llvm_target(const std::string& triple) {
  initialize_llvm();
  std::string problem;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple_argument(triple), problem);
  if (target == nullptr) unsupported("cannot generate code for {}: {}", triple, problem);
  return *target;
}

bool is_host_architecture(const std::string& triple) {
  return llvm::Triple(triple).getArch() == llvm::Triple(llvm::sys::getProcessTriple()).getArch();
}

/// Whether this machine has each feature that it can be asked about. On Arm, LLVM asks about few
/// that matter to kernels, and on IBM Z about none.
llvm::StringMap<bool> host_features() {
  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  for (const std::string_view name : known_cpu_features()) {
    if (!features.contains(name)) features[name] = !cpu_lacks(name);
  }
  return features;
}

/// LLVM reads /proc/cpuinfo. Where that says nothing, IBM Z's facilities tell the generation.
std::string host_cpu(const std::vector<std::string>& features) {
  std::string name = llvm::sys::getHostCPUName().str();
  if (name != "generic" || !contains(features, "vector")) return name;
  if (contains(features, "vector-enhancements-2")) return "z15";
  return contains(features, "vector-enhancements-1") ? "z14" : "z13";
}

std::vector<std::string> features_of(const std::string& triple, const std::string& cpu) {
  const auto describe = [&](const std::string& name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        llvm_target(triple).createMCSubtargetInfo(triple_argument(triple), name, ""));
  };
  if (!describe("")->isCPUStringValid(cpu))
    invalid_input("there is no CPU '{}' for {}", cpu, triple);
  const auto subtarget = describe(cpu);
  // Only what this machine can be asked about: the rest of LLVM's features are about tuning.
  const bool is_foreign = !is_host_architecture(triple);
  const auto host = host_features();
  std::vector<std::string> features;
  for (const llvm::SubtargetFeatureKV& feature : subtarget->getAllProcessorFeatures()) {
    if (subtarget->getFeatureBits()[feature.Value] && (is_foreign || host.contains(feature.Key)))
      features.emplace_back(feature.Key);
  }
  if (triple.starts_with("x86_64") && !contains(features, "64bit"))
    invalid_input("the CPU '{}' has no 64-bit mode", cpu);
  return features;
}

/// Every feature that is not listed is switched off, since a hypervisor may hide some of a CPU's.
std::string feature_string(const Target& target) {
  std::vector<std::string> switches;
  if (is_host_architecture(target.triple)) {
    for (const auto& feature : host_features()) {
      if (!target.has(feature.first())) switches.push_back("-" + feature.first().str());
    }
  }
  for (const std::string& feature : target.features) switches.push_back("+" + feature);
  // From Ice Lake on, 64-bit division is fast, and a branch around it only adds to compile time.
  if (target.has("gfni")) switches.emplace_back("-idivq-to-divl");
  return join(switches, ",");
}

/// Generators have done the vectorising and the hoisting, so little is left to do.
void optimize(Module::State& state) {
  // Both are abandoned if LLVM throws.
  const auto make_pipeline = [&] {
    auto* const passes = new llvm::legacy::FunctionPassManager(&state.module);
    passes->add(llvm::createTargetTransformInfoWrapperPass(state.machine->getTargetIRAnalysis()));
    return passes;
  };
  auto* const clean_up = make_pipeline();
  clean_up->add(llvm::createSROAPass());
  clean_up->add(llvm::createCFGSimplificationPass());
  clean_up->add(llvm::createEarlyCSEPass());
  clean_up->add(llvm::createDeadCodeEliminationPass());
  auto* const reduce_strength = make_pipeline();
  reduce_strength->add(llvm::createLoopStrengthReducePass());
  for (auto* passes : {clean_up, reduce_strength}) {
    passes->doInitialization();
    for (llvm::Function& function : state.module) {
      const bool applies = passes == clean_up || contains(state.with_tight_loops, &function);
      if (applies && !Cancellation::is_due()) passes->run(function);
    }
    passes->doFinalization();
    delete passes;
  }
}

/// Once the load is cancelled, has code generation end by leaving it no more functions. LLVM is not
/// built for exceptions, so throwing one would leak the module.
class StopWhenCancelled : public llvm::FunctionPass {
 public:
  StopWhenCancelled() : FunctionPass(id) {}

  void getAnalysisUsage(llvm::AnalysisUsage& usage) const override { usage.setPreservesAll(); }

  bool runOnFunction(llvm::Function& done) override {
    if (!Cancellation::is_due()) return false;
    for (auto next = ++done.getIterator(); next != done.getParent()->end(); ++next) {
      if (next->isDeclaration()) continue;
      next->deleteBody();
      // Code that has been emitted already may refer to it, so it still needs a definition.
      if (next->use_empty()) continue;
      llvm::IRBuilder<>(llvm::BasicBlock::Create(done.getContext(), "", &*next))
          .CreateUnreachable();
    }
    return false;
  }

 private:
  static inline char id = 0;
};

/// In place of the default, which prints every diagnostic and exits after an error.
void throw_errors(const llvm::DiagnosticInfo* diagnostic, void*) {
  if (diagnostic->getSeverity() != llvm::DS_Error) return;
  std::string problem;
  llvm::raw_string_ostream stream(problem);
  llvm::DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  internal_error("LLVM failed: {}", problem);
}

void verify(const llvm::Module& module) {
  std::string problem;
  llvm::raw_string_ostream stream(problem);
  if (llvm::verifyModule(module, &stream))
    internal_error("the generated code is invalid: {}", problem);
}

std::string generate(Module::State& state, llvm::CodeGenFileType type) {
  verify(state.module);
  optimize(state);
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  auto* const passes = new llvm::legacy::PassManager;  // Abandoned if LLVM throws.
  passes->add(new StopWhenCancelled);
  passes->add(llvm::createTargetTransformInfoWrapperPass(state.machine->getTargetIRAnalysis()));
  if (state.machine->addPassesToEmitFile(*passes, stream, nullptr, type))
    internal_error("LLVM cannot write code for this target");
  passes->add(new StopWhenCancelled);
  passes->run(state.module);
  delete passes;
  Cancellation::poll();
  return std::string(output);
}

}  // namespace

Target find_target(std::string triple, const std::string& cpu) {
  if (!triple.empty() && cpu.empty()) return find_target(triple, "generic");
  triple = triple.empty() ? llvm::sys::getProcessTriple() : llvm::Triple::normalize(triple);
  if (!cpu.empty()) return Target::describe(triple, cpu, features_of(triple, cpu));
  std::vector<std::string> features;
  for (const auto& feature : host_features()) {
    if (feature.second) features.push_back(feature.first().str());
  }
  const Target host = Target::describe(triple, host_cpu(features), features, l2_cache_size());
  return host.has("amx-tile") && request_amx() ? host : host.without("amx-");
}

Module::Module(const Target& target, Settings settings)
    : target_(&target), settings_(std::move(settings)), state_(std::make_unique<State>()) {
  state_->context.setDiscardValueNames(true);
  state_->context.setDiagnosticHandlerCallBack(throw_errors);
  state_->machine.reset(
      llvm_target(target.triple)
          .createTargetMachine(triple_argument(target.triple), target.cpu, feature_string(target),
                               llvm::TargetOptions(), llvm::Reloc::PIC_, llvm::CodeModel::Small,
                               settings_.is_optimized ? llvm::CodeGenOptLevel::Default
                                                      : llvm::CodeGenOptLevel::None));
  state_->module.setTargetTriple(triple_argument(target.triple));
  state_->module.setDataLayout(state_->machine->createDataLayout());
}

// Any exception but a cancellation may have come through LLVM: see `make_llvm_throw`.
Module::~Module() {
  if (std::uncaught_exceptions() > 0 && !Cancellation::is_due()) std::ignore = state_.release();
}

bool Module::claim(const std::string& name) {
  if (!settings_.shared) return state_->module.getFunction(name) == nullptr;
  const std::scoped_lock lock(settings_.shared->mutex);
  return settings_.shared->names.insert(name).second;
}

void Module::switch_target(const Target& next) {
  for (llvm::Function& function : state_->module) {
    if (function.isDeclaration() || function.hasFnAttribute("target-cpu")) continue;
    function.setName(target_->cpu + "." + function.getName().str());
    function.setLinkage(llvm::Function::InternalLinkage);
    function.addFnAttr("target-cpu", target_->cpu);
    function.addFnAttr("target-features", feature_string(*target_));
  }
  target_ = &next;
}

Bytes Module::compile() {
  return Bytes::copy_of(generate(*state_, llvm::CodeGenFileType::ObjectFile));
}

std::string Module::assembly() { return generate(*state_, llvm::CodeGenFileType::AssemblyFile); }

std::string Module::llvm_text() {
  verify(state_->module);
  optimize(*state_);
  std::string text;
  llvm::raw_string_ostream stream(text);
  state_->module.print(stream, nullptr);
  return text;
}

}  // namespace oj::emit
