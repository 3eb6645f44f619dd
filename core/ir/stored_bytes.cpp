#include "core/ir/stored_bytes.h"

#include "core/os/pages.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// Bytes that have been read this often are kept, so that many slices of one tensor stay cheap.
constexpr int64_t kMostRereads = 3;

}  // namespace

Bytes StoredBytes::whole() const {
  const std::scoped_lock lock(mutex_);
  if (whole_.data) return whole_;
  const std::shared_ptr<std::byte> block = allocate_read_buffer(size_);
  parallel_jobs(ceil_div(size_, kHugePage), [&](size_t job) {
    const int64_t start = static_cast<int64_t>(job) * kHugePage;
    read_(start, std::span(block.get() + start, std::min(kHugePage, size_ - start)));
  });
  return whole_ = {block, size_};
}

const std::byte* StoredBytes::read(int64_t offset, std::span<std::byte> buffer) const {
  std::unique_lock lock(mutex_);
  const bool is_in_memory = whole_.data != nullptr;
  lock.unlock();
  if (is_in_memory || (bytes_read_ += std::ssize(buffer)) > kMostRereads * size_)
    return whole().data.get() + offset;
  read_(offset, buffer);
  return buffer.data();
}

}  // namespace oj
