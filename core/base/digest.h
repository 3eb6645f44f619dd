#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace oj {

using Digest = std::array<uint8_t, 32>;
using HashFunction = Digest (*)(std::string_view bytes);

/// XXH3: a hash at the speed of memory that notices accidents. It is not cryptographic.
Digest checksum(std::string_view bytes);

/// The first `digits` hexadecimal digits.
std::string to_hex(const Digest& digest, size_t digits = 2 * sizeof(Digest));

/// The bytes of a value that has no padding.
template <class T>
  requires std::has_unique_object_representations_v<T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

}  // namespace oj
