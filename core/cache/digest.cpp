#include "core/cache/digest.h"

#include <xxhash.h>

#include <vector>

#include "core/runtime/thread_pool.h"

namespace oj {

Digest checksum(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data(), bytes.size()));
  Digest digest{};
  std::ranges::copy(canonical.digest, digest.begin());
  return digest;
}

Digest hash_in_chunks(std::string_view bytes, HashFunction hash) {
  constexpr size_t kChunk = 4 << 20;
  std::vector<Digest> parts(bytes.size() / kChunk + 1);
  parallel_jobs(parts.size(), [&](size_t i) { parts[i] = hash(bytes.substr(i * kChunk, kChunk)); });
  return hash({reinterpret_cast<const char*>(parts.data()), parts.size() * sizeof(Digest)});
}

std::string to_hex(const Digest& digest, size_t digits) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text.substr(0, digits);
}

}  // namespace oj
