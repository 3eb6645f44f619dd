#include "core/base/digest.h"

#include <xxhash.h>

#include <algorithm>

namespace oj {

XXH128_hash_t xxh3_with_avx2(const void* bytes, size_t size);

static XXH128_hash_t xxh3(std::string_view bytes) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2")) return xxh3_with_avx2(bytes.data(), bytes.size());
#endif
  return XXH3_128bits(bytes.data(), bytes.size());
}

Digest checksum(std::string_view bytes) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, xxh3(bytes));
  Digest digest{};
  std::ranges::copy(canonical.digest, digest.begin());
  return digest;
}

std::string to_hex(const Digest& digest, size_t digits) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const uint8_t byte : digest) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text.substr(0, digits);
}

}  // namespace oj
