#include "jit/engine/runtime_dyld.h"

#include <llvm/ExecutionEngine/Orc/RTDyldObjectLinkingLayer.h>
#include <llvm/Object/SymbolSize.h>
#include <llvm/Support/Memory.h>

#include "jit/engine/perf_map.h"

namespace oj {
namespace {

namespace orc = llvm::orc;
using llvm::sys::Memory;

/// Puts all sections of an object file in one mapping. LLVM's own manager maps each kind apart, and
/// in a large process the constants may then lie beyond the reach of the code's relative addresses.
/// Kernels write to no section, so the whole mapping becomes read-only.
class OneMapping : public llvm::RuntimeDyld::MemoryManager {
 public:
  bool needsToReserveAllocationSpace() override { return true; }

  void reserveAllocationSpace(uintptr_t code, llvm::Align, uintptr_t constants,
                              llvm::Align constant_alignment, uintptr_t data,
                              llvm::Align data_alignment) override {
    const size_t size =
        code + constants + data + constant_alignment.value() + data_alignment.value();
    std::error_code error;  // The first section then fails.
    mapping_ = llvm::sys::OwningMemoryBlock(
        Memory::allocateMappedMemory(size, nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
  }

  uint8_t* allocateCodeSection(uintptr_t size, unsigned alignment, unsigned,
                               llvm::StringRef) override {
    return take(size, alignment);
  }

  uint8_t* allocateDataSection(uintptr_t size, unsigned alignment, unsigned, llvm::StringRef,
                               bool) override {
    return take(size, alignment);
  }

  // No exception passes through a kernel.
  void registerEHFrames(uint8_t*, uint64_t, size_t) override {}
  void deregisterEHFrames() override {}

  /// True if it fails. Making the mapping executable also invalidates the instruction cache.
  bool finalizeMemory(std::string* problem) override {
    const std::error_code error =
        Memory::protectMappedMemory(mapping_.getMemoryBlock(), Memory::MF_READ | Memory::MF_EXEC);
    if (error && problem != nullptr) *problem = error.message();
    return static_cast<bool>(error);
  }

 private:
  uint8_t* take(uintptr_t size, unsigned alignment) {
    const size_t start = llvm::alignTo(used_, std::max(alignment, 1U));
    if (start + size > mapping_.allocatedSize()) return nullptr;
    used_ = start + size;
    return static_cast<uint8_t*>(mapping_.base()) + start;
  }

  llvm::sys::OwningMemoryBlock mapping_;
  size_t used_ = 0;
};

void name_for_perf(orc::MaterializationResponsibility&, const llvm::object::ObjectFile& object,
                   const llvm::RuntimeDyld::LoadedObjectInfo& loaded) {
  std::vector<PerfSymbol> functions;
  for (const auto& [symbol, size] : llvm::object::computeSymbolSizes(object)) {
    if (llvm::cantFail(symbol.getType()) != llvm::object::SymbolRef::ST_Function) continue;
    const uint64_t section = loaded.getSectionLoadAddress(*llvm::cantFail(symbol.getSection()));
    functions.push_back({section + llvm::cantFail(symbol.getValue()), size,
                         llvm::cantFail(symbol.getName()).str()});
  }
  add_to_perf_map(functions);
}

}  // namespace

std::unique_ptr<orc::ObjectLayer> runtime_dyld_layer(orc::ExecutionSession& session) {
  // From LLVM 21 on, this is passed the object file.
  const auto make_memory = [](const auto&...) { return std::make_unique<OneMapping>(); };
  auto layer = std::make_unique<orc::RTDyldObjectLinkingLayer>(session, make_memory);
  if (wants_perf_map()) layer->setNotifyLoaded(name_for_perf);
  return layer;
}

}  // namespace oj
