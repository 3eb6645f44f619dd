// On x86-64 this file alone is compiled for AVX2, with which XXH3 is twice as fast.
#include <xxhash.h>

namespace oj {

XXH128_hash_t xxh3_with_avx2(const void* bytes, size_t size) { return XXH3_128bits(bytes, size); }

}  // namespace oj
