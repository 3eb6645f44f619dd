#include "jit/engine/perf_map.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>

#include <cstdlib>

#include "core/os/log.h"
#include "core/os/process.h"

namespace oj {
namespace {

namespace jitlink = llvm::jitlink;
namespace orc = llvm::orc;

std::string name_of(const jitlink::Symbol& symbol) {
#if LLVM_VERSION_MAJOR >= 20
  return (*symbol.getName()).str();
#else
  return symbol.getName().str();
#endif
}

llvm::Error append_to_map(jitlink::LinkGraph& graph) {
  std::string lines;
  for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
    if (!symbol->isCallable() || !symbol->hasName()) continue;
    lines += format("{:x} {:x} {}\n", symbol->getAddress().getValue(), symbol->getSize(),
                    name_of(*symbol));
  }
  if (!append_to_perf_map(lines)) log(LogLevel::Warning, "cannot write perf's map in /tmp");
  return llvm::Error::success();
}

class PerfMapPlugin : public orc::ObjectLinkingLayer::Plugin {
 public:
  void modifyPassConfig(orc::MaterializationResponsibility&, jitlink::LinkGraph&,
                        jitlink::PassConfiguration& passes) override {
    // Otherwise the names of the functions that only their own module calls are dropped.
    passes.PrePrunePasses.emplace_back(jitlink::markAllSymbolsLive);
    passes.PostFixupPasses.emplace_back(append_to_map);
  }
  llvm::Error notifyFailed(orc::MaterializationResponsibility&) override {
    return llvm::Error::success();
  }
  llvm::Error notifyRemovingResources(orc::JITDylib&, orc::ResourceKey) override {
    return llvm::Error::success();
  }
  void notifyTransferringResources(orc::JITDylib&, orc::ResourceKey, orc::ResourceKey) override {}
};

}  // namespace

void name_kernels_for_perf(orc::ObjectLinkingLayer& layer) {
  const char* setting = std::getenv("ONNXJIT_PERF_MAP");
  if (setting != nullptr && *setting != '\0' && *setting != '0')
    layer.addPlugin(std::make_unique<PerfMapPlugin>());
}

}  // namespace oj
