#include "core/cache/reading.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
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

/// Unlike `allocate_pages`, it rounds nothing up to a huge page: a model has hundreds of tensors.
/// Nor does it count against a budget, since packing frees it as the weights grow.
std::shared_ptr<std::byte> allocate_mapping(int64_t size) {
  void* block = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) run_failure("out of memory: cannot allocate {} bytes", size);
  madvise(block, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(block), [size](std::byte* first) { munmap(first, size); }};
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

Bytes read_range(RangeReader read, int64_t offset, int64_t size) {
  constexpr int64_t kSmallestMapping = 256 << 10;
  constexpr int64_t kChunk = 2 << 20;  // A huge page, so that no two threads fault in the same one.
  const std::shared_ptr<std::byte> block =
      size < kSmallestMapping ? allocate(size) : allocate_mapping(size);
  parallel_jobs(ceil_div(size, kChunk), [&](size_t job) {
    const int64_t start = static_cast<int64_t>(job) * kChunk;
    read(offset + start, std::span(block.get() + start, std::min(kChunk, size - start)));
  });
  return {block, size};
}

Bytes read_range(const File& file, int64_t offset, int64_t size) {
  const auto read = [&](int64_t start, std::span<std::byte> target) { file.read(start, target); };
  return read_range(read, offset, size);
}

void copy_from_mapping(const std::byte* source, std::span<std::byte> target) {
  const Pipe pipe;
  for (size_t done = 0; done < target.size();) {
    const int64_t count = checked(write(pipe.ends[1], source + done, target.size() - done));
    done += checked(read(pipe.ends[0], target.data() + done, count));
  }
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
