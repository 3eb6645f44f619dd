#include "core/cache/digest.h"

#include <xxhash.h>

#include <memory>
#include <vector>

#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

constexpr size_t kChunk = 4 << 20;

Digest hash_of_hashes(size_t size, FunctionRef<Digest(size_t offset)> hash_chunk,
                      HashFunction hash) {
  std::vector<Digest> parts(size / kChunk + 1);
  parallel_jobs(parts.size(), [&](size_t i) { parts[i] = hash_chunk(i * kChunk); });
  return hash({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(Digest)});
}

}  // namespace

Digest checksum(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  Digest digest{};
  std::ranges::copy(canonical.digest, digest.begin());
  return digest;
}

Digest hash_in_chunks(std::string_view bytes, HashFunction hash) {
  const auto hash_chunk = [&](size_t offset) { return hash(bytes.substr(offset, kChunk)); };
  return hash_of_hashes(bytes.size(), hash_chunk, hash);
}

Digest hash_in_chunks(RangeReader read, int64_t size, HashFunction hash) {
  const auto hash_chunk = [&](size_t offset) {
    const size_t length = std::min(kChunk, size - offset);
    const auto chunk = std::make_unique_for_overwrite<char[]>(length);
    read(static_cast<int64_t>(offset), std::as_writable_bytes(std::span(chunk.get(), length)));
    return hash({chunk.get(), length});
  };
  return hash_of_hashes(size, hash_chunk, hash);
}

std::string to_hex(const Digest& digest, size_t digits) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text.substr(0, digits);
}

}  // namespace oj
