#include "core/os/pages.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/base/budget.h"
#include "core/base/error.h"
#include "core/base/util.h"
#include "core/os/system_call.h"

namespace oj {
namespace {

constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which older C libraries do not name.

/// Null if the system refuses.
void* map_zeroes(size_t bytes) {
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return block == MAP_FAILED ? nullptr : block;
}

bool advise(const void* first, size_t bytes, int advice) {
  return madvise(const_cast<void*>(first), bytes, advice) == 0;
}

int64_t offset_in_page(const void* address) {
  return static_cast<int64_t>(reinterpret_cast<uintptr_t>(address) % getpagesize());
}

/// A pipe that never blocks, so that one thread can use both ends.
struct Pipe {
  Pipe() { checked(pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK)); }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() { std::ranges::for_each(ends, close); }

  std::array<int, 2> ends{};
};

}  // namespace

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  if (bytes < 0 || bytes > kLargestBlock) out_of_memory(bytes);
  if (bytes < kHugePage / 2) {
    auto block = allocate(bytes);
    std::memset(block.get(), 0, static_cast<size_t>(bytes));
    return block;
  }
  MemoryBudget::charge(bytes);
  const auto length = static_cast<size_t>(round_up(bytes, kHugePage) + kHugePage);
  void* block = map_zeroes(length);
  if (block == nullptr) out_of_memory(bytes);
  advise(block, length, MADV_HUGEPAGE);
  return {align(block, kHugePage), [block, length, bytes](std::byte*) {
            munmap(block, length);
            MemoryBudget::refund(bytes);
          }};
}

std::shared_ptr<std::byte> allocate_read_buffer(int64_t bytes) {
  const int64_t length = bytes + kHugePage;
  void* block = map_zeroes(length);
  if (block == nullptr) out_of_memory(bytes);
  std::byte* const first = align(block, kHugePage);
  advise(first, bytes, MADV_HUGEPAGE);
  return {first, [block, length](std::byte*) { munmap(block, length); }};
}

// glibc keeps free memory up to twice the size of the largest block that it has unmapped.
void expect_churn(int64_t bytes) {
  constexpr int64_t kKeptAnyway = 64 << 10;
  constexpr int64_t kLargestHeeded = 31 << 20;
  static std::atomic<int64_t> told = kKeptAnyway;
  bytes = std::min(bytes, kLargestHeeded);
  if (bytes <= told.load(std::memory_order_relaxed)) return;
  told = bytes = std::min(bytes + bytes / 4, kLargestHeeded);
  void* volatile block = std::malloc(bytes);
  std::free(block);
}

bool has_address_space(size_t bytes) {
  void* block = map_zeroes(bytes);
  return block != nullptr && munmap(block, bytes) == 0;
}

bool is_executable_memory_forbidden() {
  void* page = map_zeroes(1);
  if (page == nullptr) return false;
  const bool is_forbidden = mprotect(page, 1, PROT_READ | PROT_EXEC) != 0 && errno != ENOMEM;
  munmap(page, 1);
  return is_forbidden;
}

void prefer_huge_pages(const Bytes& mapping) {
  advise(mapping.data.get(), mapping.size, MADV_HUGEPAGE);
}

void populate(const Bytes& mapping) {
  const std::byte* const first = mapping.data.get() - offset_in_page(mapping.data.get());
  const std::byte* const end = mapping.data.get() + mapping.size;
  if (advise(first, end - first, kPopulateRead)) return;
  if (errno == EFAULT) run_failure("its pages cannot be read");
  // Kernels before 5.14 lack that advice.
  for (const volatile std::byte* page = first; page < end; page += getpagesize()) {
    [[maybe_unused]] const std::byte touched = *page;
  }
}

void drop_file_pages(std::string_view mapping) {
  const int64_t skipped = (getpagesize() - offset_in_page(mapping.data())) % getpagesize();
  const int64_t length = std::ssize(mapping) - skipped - offset_in_page(mapping.end());
  if (length > 0) advise(mapping.data() + skipped, length, MADV_DONTNEED);
}

void copy_from_mapping(const std::byte* source, std::span<std::byte> target) {
  const Pipe pipe;
  for (size_t done = 0; done < target.size();) {
    const int64_t count = checked(write(pipe.ends[1], source + done, target.size() - done));
    done += checked(read(pipe.ends[0], target.data() + done, count));
  }
}

}  // namespace oj
