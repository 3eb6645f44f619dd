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

class LinkedKernels : public Device {
 public:
  LinkedKernels()
      : session_(check(orc::SelfExecutorProcessControl::Create(
            nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))),
        layer_(session_) {
    name_kernels_for_perf(layer_);
    session_.setErrorReporter(
        [this](llvm::Error error) { problem_ = llvm::toString(std::move(error)); });
  }

  ~LinkedKernels() override { llvm::consumeError(session_.endSession()); }

  void link(const Artifact& artifact) {
    orc::JITDylib& library = session_.createBareJITDylib("model");
    orc::SymbolMap host;
    for (const HostFunction& function : host_functions()) {
      host[session_.intern(function.name)] = {orc::ExecutorAddr::fromPtr(function.address),
                                              llvm::JITSymbolFlags::Exported};
    }
    check(library.define(orc::absoluteSymbols(std::move(host))));
    for (const Bytes& object : artifact.objects)
      check(layer_.add(library, llvm::MemoryBuffer::getMemBufferCopy(object.view())));

    orc::SymbolLookupSet names;
    for (const std::string& name : artifact.program.kernels) names.add(session_.intern(name));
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
    for (const std::string& name : artifact.program.kernels) {
      functions_.push_back(addresses[session_.intern(name)].getAddress().toPtr<KernelFunction>());
    }
  }

  int64_t run(size_t kernel, const KernelArguments& arguments, int64_t begin,
              int64_t end) const override {
    return functions_[kernel](arguments.buffers, arguments.parameters, arguments.scratch, begin,
                              end);
  }

 private:
  std::string problem_;
  orc::ExecutionSession session_;
  orc::ObjectLinkingLayer layer_;
  std::vector<KernelFunction> functions_;
};

}  // namespace

std::unique_ptr<Device> link_kernels(const Artifact& artifact) {
  emit::make_llvm_throw();
  auto kernels = std::make_unique<LinkedKernels>();
  try {
    kernels->link(artifact);
  } catch (const std::exception& thrown) {
    const auto* error = dynamic_cast<const Error*>(&thrown);
    const bool came_through_llvm = error == nullptr || error->kind() == ErrorKind::Internal;
    if (came_through_llvm) std::ignore = kernels.release();
    throw;
  }
  return kernels;
}

}  // namespace oj
