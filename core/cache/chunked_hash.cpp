#include "core/cache/chunked_hash.h"

#include <memory>
#include <vector>

#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

Digest hash_each_chunk(int64_t size, FunctionRef<Digest(int64_t offset)> hash_chunk,
                       HashFunction hash) {
  std::vector<Digest> parts(chunk_count(size));
  parallel_jobs(parts.size(),
                [&](size_t i) { parts[i] = hash_chunk(static_cast<int64_t>(i) * kHashChunk); });
  return hash_digests(parts, hash);
}

}  // namespace

Digest hash_digests(std::span<const Digest> parts, HashFunction hash) {
  return hash({reinterpret_cast<const char*>(parts.data()), parts.size_bytes()});
}

Digest hash_in_chunks(std::string_view bytes, HashFunction hash) {
  const auto hash_chunk = [&](int64_t offset) { return hash(bytes.substr(offset, kHashChunk)); };
  return hash_each_chunk(std::ssize(bytes), hash_chunk, hash);
}

Digest hash_in_chunks(RangeReader read, int64_t size, HashFunction hash) {
  const auto hash_chunk = [&](int64_t offset) {
    const size_t length = std::min(kHashChunk, size - offset);
    const auto chunk = std::make_unique_for_overwrite<char[]>(length);
    read(offset, std::as_writable_bytes(std::span(chunk.get(), length)));
    return hash({chunk.get(), length});
  };
  return hash_each_chunk(size, hash_chunk, hash);
}

}  // namespace oj
