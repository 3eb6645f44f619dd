#pragma once

#include <cstdint>

#include <algorithm>
#include <bit>
#include <span>

#include "core/base/dtype.h"
#include "core/base/memory.h"

namespace oj {

/// Calls `function(Word{})` for the unsigned type whose bytes a machine of the other byte order
/// has reversed in elements of `dtype`: the element, or each part of a complex one.
template <class Function>
void visit_word(DType dtype, const Function& function) {
  const bool is_complex = dtype == DType::C64 || dtype == DType::C128;
  switch (byte_size(dtype) / (is_complex ? 2 : 1)) {
    case 2: return function(uint16_t{});
    case 4: return function(uint32_t{});
    case 8: return function(uint64_t{});
    default: return function(uint8_t{});
  }
}

inline constexpr bool kIsBigEndian = std::endian::native == std::endian::big;

/// Converts elements of `dtype` from one byte order to the other.
inline void swap_byte_order(DType dtype, std::span<std::byte> elements) {
  visit_word(dtype, [&](auto word) {
    for (size_t at = 0; at + sizeof word <= elements.size(); at += sizeof word)
      std::ranges::reverse(elements.subspan(at, sizeof word));
  });
}

/// Converts between this machine's byte order and that of ONNX's files and the cache's.
inline int64_t little_endian(int64_t number) {
  return kIsBigEndian ? static_cast<int64_t>(__builtin_bswap64(number)) : number;
}

/// The same for elements of `dtype`, which are copied only if they change.
inline Bytes little_endian(DType dtype, const Bytes& elements) {
  if (!kIsBigEndian || byte_size(dtype) == 1) return elements;
  const Bytes copy = Bytes::copy_of(elements.view());
  swap_byte_order(dtype, std::span(const_cast<std::byte*>(copy.data.get()), copy.size));
  return copy;
}

}  // namespace oj
