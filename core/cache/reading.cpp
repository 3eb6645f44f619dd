#include "core/cache/reading.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "core/base/error.h"
#include "core/cache/descriptor.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

constexpr int kPopulateRead = 22;  // MADV_POPULATE_READ, which older C libraries do not name.

void touch_pages(const Bytes& bytes) {
  const volatile std::byte* first = bytes.data.get();
  const int64_t page = getpagesize();
  for (int64_t offset = 0; offset < bytes.size; offset += page) {
    [[maybe_unused]] const std::byte read = first[offset];
  }
}

}  // namespace

Bytes read_range(const File& file, int64_t offset, int64_t size) {
  const std::shared_ptr<std::byte> block = allocate(size);
  for (int64_t done = 0; done < size;) {
    const int64_t count = checked(TEMP_FAILURE_RETRY(
        pread(file.descriptor(), block.get() + done, size - done, offset + done)));
    if (count == 0) run_failure("it is truncated");
    done += count;
  }
  return {block, size};
}

void prefault(const Bytes& mapping) {
  const auto advise = [](const Bytes& bytes, int advice) {
    return madvise(const_cast<std::byte*>(bytes.data.get()), bytes.size, advice) == 0;
  };
  advise(mapping, MADV_HUGEPAGE);
  constexpr int64_t kChunk = 32 << 20;
  parallel_jobs(ceil_div(mapping.size, kChunk), [&](size_t job) {
    const int64_t offset = static_cast<int64_t>(job) * kChunk;
    const Bytes chunk = mapping.slice(offset, std::min(kChunk, mapping.size - offset));
    if (advise(chunk, kPopulateRead)) return;
    if (errno == EFAULT) run_failure("its pages cannot be read");
    touch_pages(chunk);
  });
}

}  // namespace oj
