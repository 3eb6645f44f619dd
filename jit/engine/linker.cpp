#include "jit/engine/linker.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#if LLVM_VERSION_MAJOR >= 20
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#endif
#if LLVM_VERSION_MAJOR >= 21
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#endif

#include "core/base/error.h"
#include "core/os/pages.h"
#include "jit/emit/failures.h"
#include "jit/engine/host_functions.h"
#include "jit/engine/perf_map.h"
#include "jit/engine/runtime_dyld.h"

namespace oj {
namespace {

namespace jitlink = llvm::jitlink;
namespace orc = llvm::orc;

#if defined(__s390x__) && LLVM_VERSION_MAJOR < 22
constexpr bool kHasJitLink = false;
#else
constexpr bool kHasJitLink = true;
#endif

void check(llvm::Error error) {
  if (error) run_failure("cannot link the compiled kernels: {}", llvm::toString(std::move(error)));
}

template <class T>
T check(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

std::string name_of(const jitlink::Symbol& symbol) {
#if LLVM_VERSION_MAJOR >= 20
  return (*symbol.getName()).str();
#else
  return symbol.getName().str();
#endif
}

class PerfMapPlugin : public orc::ObjectLinkingLayer::Plugin {
 public:
  void modifyPassConfig(orc::MaterializationResponsibility&, jitlink::LinkGraph&,
                        jitlink::PassConfiguration& passes) override {
    // Otherwise the names of the functions that only their own module calls are dropped.
    passes.PrePrunePasses.emplace_back(jitlink::markAllSymbolsLive);
    passes.PostFixupPasses.emplace_back(name_for_perf);
  }
  llvm::Error notifyFailed(orc::MaterializationResponsibility&) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib&, orc::ResourceKey) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib&, orc::ResourceKey, orc::ResourceKey) override {}

 private:
  static llvm::Error name_for_perf(jitlink::LinkGraph& graph) {
    std::vector<PerfSymbol> functions;
    for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (symbol->isCallable() && symbol->hasName())
        functions.push_back({symbol->getAddress().getValue(), symbol->getSize(), name_of(*symbol)});
    }
    add_to_perf_map(functions);
    return llvm::Error::success();
  }
};

/// Either layer puts an object file in one mapping, and calls through stubs whatever lies outside
/// it. So no relocation is out of range, however far apart the mappings are.
std::unique_ptr<orc::ObjectLayer> linking_layer(orc::ExecutionSession& session) {
  if (!kHasJitLink) return runtime_dyld_layer(session);
  auto layer = std::make_unique<orc::ObjectLinkingLayer>(session);
  if (wants_perf_map()) layer->addPlugin(std::make_unique<PerfMapPlugin>());
  return layer;
}

class LinkedKernels {
 public:
  LinkedKernels()
      : session_(check(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(linking_layer(session_)) {
    session_.setErrorReporter(
        [this](llvm::Error error) { problem_ = llvm::toString(std::move(error)); });
  }

  LinkedKernels(const LinkedKernels&) = delete;
  LinkedKernels& operator=(const LinkedKernels&) = delete;
  ~LinkedKernels() { llvm::consumeError(session_.endSession()); }

  std::vector<KernelFunction> link(std::span<const Bytes> objects,
                                   std::span<const KernelInfo> kernels) {
    orc::JITDylib& library = session_.createBareJITDylib("model");
    orc::SymbolMap host;
    for (const HostFunction& function : host_functions()) {
      host[session_.intern(function.name)] = {orc::ExecutorAddr::fromPtr(function.address),
                                              llvm::JITSymbolFlags::Exported};
    }
    check(library.define(orc::absoluteSymbols(std::move(host))));
    for (const Bytes& object : objects)
      check(layer_->add(library, llvm::MemoryBuffer::getMemBufferCopy(object.view())));

    orc::SymbolLookupSet names;
    for (const KernelInfo& kernel : kernels) names.add(session_.intern(kernel.symbol));
    auto symbols = session_.lookup(orc::makeJITDylibSearchOrder(&library), std::move(names));
    if (!symbols && !problem_.empty()) {
      llvm::consumeError(symbols.takeError());
      if (is_executable_memory_forbidden()) {
        unsupported(
            "this process may not make executable memory ({}); the back end 'interpreter' needs "
            "none",
            problem_);
      }
      run_failure("cannot load the compiled kernels: {}", problem_);
    }
    orc::SymbolMap addresses = check(std::move(symbols));
    return map_to_vector(kernels, [&](const KernelInfo& kernel) {
      return addresses[session_.intern(kernel.symbol)].getAddress().toPtr<KernelFunction>();
    });
  }

 private:
  std::string problem_;
  orc::ExecutionSession session_;
  std::unique_ptr<orc::ObjectLayer> layer_;
};

}  // namespace

std::shared_ptr<const HostExecutable> link_kernels(std::span<const Bytes> objects,
                                                   std::span<const KernelInfo> kernels) {
  emit::make_llvm_throw();
  auto linked = std::make_unique<LinkedKernels>();
  std::vector<KernelFunction> functions;
  try {
    functions = linked->link(objects, kernels);
  } catch (const std::exception& thrown) {
    const auto* error = dynamic_cast<const Error*>(&thrown);
    const bool came_through_llvm = error == nullptr || error->kind() == ErrorKind::Internal;
    if (came_through_llvm) std::ignore = linked.release();
    throw;
  }
  return std::make_shared<NativeExecutable>(std::move(functions), std::move(linked));
}

}  // namespace oj
