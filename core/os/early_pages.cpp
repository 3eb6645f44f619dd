#include "core/os/early_pages.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include <atomic>
#include <mutex>

#include "core/base/budget.h"
#include "core/os/pages.h"
#include "core/os/threads.h"

namespace oj {
namespace {

constexpr int64_t kLeastBytes = 8 << 20;
constexpr int64_t kSmallPage = 4 << 10;

// The block may be this many times the expected size. Only address space is spent on that.
constexpr int64_t kHeadroom = 8;

bool has_limited_address_space() {
  rlimit limit{};
  return getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

struct EarlyPages::Reserve {
  Reserve(void* mapping, int64_t length)
      : mapping(static_cast<std::byte*>(mapping)), length(length) {}
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;
  ~Reserve() { munmap(mapping, length); }

  std::byte* first() const { return align(mapping, kHugePage); }

  void touch(int64_t bytes) {
    const std::scoped_lock lock(touching);
    for (int64_t offset = 0; offset < bytes && !is_stopped; offset += kSmallPage)
      static_cast<volatile std::byte*>(first())[offset] = std::byte();
  }

  void stop() {
    is_stopped = true;
    const std::scoped_lock lock(touching);
  }

  std::byte* mapping;
  int64_t length;
  std::mutex touching;
  std::atomic<bool> is_stopped = false;
};

EarlyPages::EarlyPages(int64_t bytes) {
  if (bytes < kLeastBytes || has_limited_address_space()) return;
  const int64_t length = round_up(kHeadroom * bytes, kHugePage);
  void* mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return;
  reserve_ = std::make_shared<Reserve>(mapping, length);
  madvise(mapping, length, MADV_HUGEPAGE);
  start_thread("onnxjit-pages", [reserve = reserve_, bytes] { reserve->touch(bytes); });
}

EarlyPages::~EarlyPages() {
  if (reserve_) reserve_->stop();
}

std::shared_ptr<std::byte> EarlyPages::take(int64_t bytes) {
  const std::shared_ptr<Reserve> reserve = std::exchange(reserve_, nullptr);
  if (!reserve) return allocate_pages(bytes);
  reserve->stop();
  const int64_t used = reserve->first() - reserve->mapping + round_up(bytes, kHugePage);
  if (bytes < kLeastBytes || used >= reserve->length) return allocate_pages(bytes);
  MemoryBudget::charge(bytes);
  munmap(reserve->mapping + used, std::exchange(reserve->length, used) - used);
  return {reserve->first(), [reserve, bytes](std::byte*) { MemoryBudget::refund(bytes); }};
}

}  // namespace oj
