#include "core/base/memory.h"

#include <sys/mman.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "core/base/budget.h"
#include "core/base/error.h"
#include "core/base/malloc_block.h"
#include "core/base/util.h"

namespace oj {
namespace {

constexpr int64_t kHugePage = 2 << 20;

[[noreturn]] void out_of_memory(int64_t bytes) {
  run_failure("out of memory: cannot allocate {} bytes", bytes);
}

std::byte* align(void* block, int64_t alignment) {
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(block));
  return static_cast<std::byte*>(block) + (-address & (alignment - 1));
}

struct FreeBlock {
  void* block;
  int64_t bytes;

  void operator()(std::byte*) const {
    std::free(block);
    MemoryBudget::refund(bytes);
  }
};

std::atomic<bool> blocks_are_freeable = false;

}  // namespace

void allocate_freeable_blocks() { blocks_are_freeable = true; }

bool release_block(const std::shared_ptr<std::byte>& storage) {
  auto* const owner = std::get_deleter<FreeBlock>(storage);
  if (owner == nullptr || owner->block != storage.get() || storage.use_count() != 1) return false;
  owner->block = nullptr;
  return true;
}

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  if (bytes < 0 || bytes > kLargestBlock) out_of_memory(bytes);
  MemoryBudget::charge(bytes);
  // Aligning by hand keeps to malloc's fast path, which aligned_alloc leaves.
  void* block = blocks_are_freeable.load(std::memory_order_relaxed)
                    ? std::aligned_alloc(kAlignment, round_up(bytes + 1, kAlignment))
                    : std::malloc(static_cast<size_t>(bytes + kAlignment));
  if (block == nullptr) out_of_memory(bytes);
  return {align(block, kAlignment), FreeBlock{block, bytes}};
}

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < 0 || bytes > kLargestBlock) out_of_memory(bytes);
  if (bytes < kHugePage / 2) {
    auto block = allocate(bytes);
    std::memset(block.get(), 0, static_cast<size_t>(bytes));
    return block;
  }
  MemoryBudget::charge(bytes);
  const auto length = static_cast<size_t>(round_up(bytes, kHugePage) + kHugePage);
  void* block = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) out_of_memory(bytes);
  madvise(block, length, MADV_HUGEPAGE);
  return {align(block, kHugePage), [block, length, bytes](std::byte*) {
            munmap(block, length);
            MemoryBudget::refund(bytes);
          }};
}

Bytes Bytes::copy_of(std::string_view text) {
  auto block = allocate(std::ssize(text));
  if (!text.empty()) std::memcpy(block.get(), text.data(), text.size());
  return {std::move(block), std::ssize(text)};
}

Bytes Bytes::borrow(std::string_view text) {
  const auto* first = reinterpret_cast<const std::byte*>(text.data());
  return {{std::shared_ptr<void>(), first}, std::ssize(text)};
}

}  // namespace oj
