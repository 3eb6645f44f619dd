#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/cache/reading.h"

namespace oj {

using Digest = std::array<uint8_t, 32>;
using HashFunction = Digest (*)(std::string_view bytes);

/// Below this size, reading and hashing a file costs less than any way round it.
inline constexpr int64_t kLargeFile = 1 << 20;

/// A hash at the speed of memory that notices accidents. It is not cryptographic.
Digest checksum(std::string_view bytes);

/// The hash of the hashes of the chunks of `bytes`, which all cores work on.
Digest hash_in_chunks(std::string_view bytes, HashFunction hash);

/// The same for `size` bytes that are read a chunk at a time.
Digest hash_in_chunks(RangeReader read, int64_t size, HashFunction hash);

/// The first `digits` hexadecimal digits.
std::string to_hex(const Digest& digest, size_t digits = 2 * sizeof(Digest));

/// The bytes of a value that has no padding.
template <class T>
  requires std::has_unique_object_representations_v<T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace oj
