// Descriptions of memory, and allocators.
#include "bindings/onnxruntime/memory.h"

#include <cstdlib>

#include "bindings/onnxruntime/environment.h"
#include "bindings/onnxruntime/table.h"

namespace onnxjit::ort {
namespace {

constexpr size_t kAlignment = 64;
constexpr uint32_t kAllocatorVersion = 25;
constexpr int kOtherDevice = 1;

void* allocate_aligned(OrtAllocator*, size_t bytes) {
  void* memory = nullptr;
  return bytes > 0 && posix_memalign(&memory, kAlignment, bytes) == 0 ? memory : nullptr;
}

OrtAllocator default_allocator{
    .version = kAllocatorVersion,
    .allocate = allocate_aligned,
    .free = [](OrtAllocator*, void* memory) { std::free(memory); },
    .info = [](const OrtAllocator*) { return &cpu_memory(); },
    .reserve = allocate_aligned,
};

/// Pinned memory is the CPU's too.
int device_type_of(std::string_view name) {
  return name.starts_with("Cpu") || name.ends_with("Pinned") ? 0 : kOtherDevice;
}

/// Settings for arenas and shared weights, which onnxjit has its own ways to.
struct Placeholder {};

}  // namespace

const OrtMemoryInfo& cpu_memory() {
  static const OrtMemoryInfo& memory = *new OrtMemoryInfo;
  return memory;
}

void require_cpu(const OrtMemoryInfo& memory) {
  if (memory.device_type != 0) not_implemented("memory on the device '" + memory.name + "'");
}

OrtAllocator* new_allocator() { return new OrtAllocator(default_allocator); }

bool is_own(const OrtAllocator& allocator) { return allocator.allocate == allocate_aligned; }

void* allocate(OrtAllocator& allocator, size_t bytes) {
  void* memory = allocator.allocate(&allocator, bytes);
  if (memory == nullptr && bytes > 0) throw std::bad_alloc();
  return memory;
}

char* copy_text(OrtAllocator& allocator, std::string_view text) {
  auto* copy = static_cast<char*>(allocate(allocator, text.size() + 1));
  *std::ranges::copy(text, copy).out = '\0';
  return copy;
}

void give_text(std::string_view text, char* buffer, size_t& size) {
  const size_t room = std::exchange(size, text.size() + 1);
  if (buffer == nullptr) return;
  if (room < size) fail(ErrorCode::InvalidArgument, "the buffer is too small for the result");
  *std::ranges::copy(text, buffer).out = '\0';
}

Entries memory_entries() {
  return {
      entry("CreateMemoryInfo",
            [](std::string_view name, int allocator_type, int id, int memory_type) {
              return new OrtMemoryInfo{std::string(name), allocator_type, id, memory_type,
                                       device_type_of(name)};
            }),
      entry("CreateMemoryInfo_V2",
            [](std::string_view name, int device_type, uint32_t, int32_t id, int, size_t,
               int allocator_type) {
              return new OrtMemoryInfo{std::string(name), allocator_type, id, 0, device_type};
            }),
      entry("CreateCpuMemoryInfo",
            [](int allocator_type, int memory_type) {
              return new OrtMemoryInfo{.allocator_type = allocator_type,
                                       .memory_type = memory_type};
            }),
      release<OrtMemoryInfo>("ReleaseMemoryInfo"),
      entry("CompareMemoryInfo",
            [](const OrtMemoryInfo& a, const OrtMemoryInfo& b) { return a == b ? 0 : -1; }),
      entry("MemoryInfoGetName", [](const OrtMemoryInfo& memory) { return memory.name.c_str(); }),
      entry("MemoryInfoGetId", [](const OrtMemoryInfo& memory) { return memory.id; }),
      entry("MemoryInfoGetMemType", [](const OrtMemoryInfo& memory) { return memory.memory_type; }),
      entry("MemoryInfoGetType", [](const OrtMemoryInfo& memory) { return memory.allocator_type; }),
      plain("MemoryInfoGetDeviceType",
            [](const OrtMemoryInfo* memory, int* type) { *type = memory->device_type; }),

      entry("GetAllocatorWithDefaultOptions", [] { return &default_allocator; }),
      entry("CreateAllocator",
            [](const void* /*session*/, const OrtMemoryInfo& memory) {
              require_cpu(memory);
              return new_allocator();
            }),
      entry("GetSharedAllocator",
            [](const OrtEnv&, const OrtMemoryInfo& memory) {
              return memory.device_type == 0 ? &default_allocator : nullptr;
            }),
      plain("ReleaseAllocator",
            [](OrtAllocator* allocator) {
              if (allocator != &default_allocator) delete allocator;
            }),
      entry("AllocatorAlloc",
            [](OrtAllocator& allocator, size_t bytes) { return allocate(allocator, bytes); }),
      entry("AllocatorFree",
            [](OrtAllocator& allocator, void* memory) { allocator.free(&allocator, memory); }),
      entry("AllocatorGetInfo",
            [](const OrtAllocator& allocator) { return allocator.info(&allocator); }),
      entry("AllocatorGetStats", [](const OrtAllocator&) { return new OrtKeyValuePairs; }),

      entry("CreateArenaCfg", [](size_t, int, int, int) { return new Placeholder; }),
      entry("CreateArenaCfgV2", [](const void*, const void*, size_t) { return new Placeholder; }),
      release<Placeholder>("ReleaseArenaCfg"),
      entry("CreatePrepackedWeightsContainer", [] { return new Placeholder; }),
      release<Placeholder>("ReleasePrepackedWeightsContainer"),
      accepted("CreateAndRegisterAllocator"),
      accepted("CreateAndRegisterAllocatorV2"),
      accepted("RegisterAllocator"),
      accepted("UnregisterAllocator"),
  };
}

}  // namespace onnxjit::ort
