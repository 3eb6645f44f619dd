#include "core/cache/reading.h"

#include "core/os/pages.h"
#include "core/runtime/thread_pool.h"

namespace oj {

Bytes read_range(RangeReader read, int64_t offset, int64_t size) {
  constexpr int64_t kSmallestMapping = 256 << 10;
  constexpr int64_t kChunk = 2 << 20;  // A huge page, so that no two threads fault in the same one.
  const std::shared_ptr<std::byte> block =
      size < kSmallestMapping ? allocate(size) : allocate_read_buffer(size);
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

void prefault(const Bytes& mapping) {
  constexpr int64_t kChunk = 32 << 20;
  parallel_jobs(ceil_div(mapping.size, kChunk), [&](size_t job) {
    const int64_t offset = static_cast<int64_t>(job) * kChunk;
    populate(mapping.slice(offset, std::min(kChunk, mapping.size - offset)));
  });
}

}  // namespace oj
