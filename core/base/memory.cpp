#include "core/base/memory.h"

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "core/base/budget.h"
#include "core/base/error.h"
#include "core/base/malloc_block.h"
#include "core/base/util.h"

namespace oj {
namespace {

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

void out_of_memory(int64_t bytes) { run_failure("out of memory: cannot allocate {} bytes", bytes); }

std::byte* align(void* block, int64_t alignment) {
  const auto address = static_cast<int64_t>(reinterpret_cast<uintptr_t>(block));
  return static_cast<std::byte*>(block) + (-address & (alignment - 1));
}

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
