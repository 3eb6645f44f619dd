#pragma once

#include <span>

#include "core/base/digest.h"
#include "core/cache/reading.h"

// Large data is hashed as the hash of its chunks' hashes, so that all cores can work on it.

namespace oj {

/// Below this size, reading and hashing a file costs less than looking its digest up.
inline constexpr int64_t kLargeFile = 1 << 20;

inline constexpr int64_t kHashChunk = 4 << 20;

/// The last chunk is shorter than the others, and may be empty.
inline size_t chunk_count(int64_t size) { return size / kHashChunk + 1; }

Digest hash_digests(std::span<const Digest> parts, HashFunction hash);

Digest hash_in_chunks(std::string_view bytes, HashFunction hash);

/// The same for `size` bytes that are read a chunk at a time.
Digest hash_in_chunks(RangeReader read, int64_t size, HashFunction hash);

}  // namespace oj
