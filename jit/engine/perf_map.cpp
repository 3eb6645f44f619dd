#include "jit/engine/perf_map.h"

#include <fcntl.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <unistd.h>

#include <cstdlib>

#include "core/base/log.h"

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
  const std::string path = format("/tmp/perf-{}.map", getpid());
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0 || write(file, lines.data(), lines.size()) < 0)
    log(LogLevel::Warning, "cannot write {}", path);
  if (file >= 0) close(file);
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
