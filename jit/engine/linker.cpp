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

namespace oj {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error) run_failure("cannot link the compiled kernels: {}", llvm::toString(std::move(error)));
}

template <class T>
T check(llvm::Expected<T> result) {
  check(result.takeError());
  return std::move(*result);
}

class LinkedKernels {
 public:
  LinkedKernels()
      : session_(check(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_) {
    name_kernels_for_perf(layer_);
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
      check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object.view())));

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
  orc::ObjectLinkingLayer layer_;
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
