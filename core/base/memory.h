#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace oj {

/// A cache line, and the widest vector.
inline constexpr int64_t kAlignment = 64;

/// More than any address space holds, and far enough from overflow to add padding to.
inline constexpr int64_t kLargestBlock = int64_t{1} << 56;

/// Uninitialised memory aligned to kAlignment. Throws a Run error if there is none to be had.
std::shared_ptr<std::byte> allocate(int64_t bytes);

[[noreturn]] void out_of_memory(int64_t bytes);

/// The first address from `block` on that is a multiple of `alignment`, a power of two.
std::byte* align(void* block, int64_t alignment);

/// Read-only bytes that keep their storage alive: a mapped file, or a block of memory.
struct Bytes {
  std::shared_ptr<const std::byte> data;
  int64_t size = 0;

  static Bytes copy_of(std::string_view text);

  /// Bytes that the caller keeps alive.
  static Bytes borrow(std::string_view text);

  Bytes slice(int64_t offset, int64_t length) const {
    return {{data, data.get() + offset}, length};
  }

  std::string_view view() const {
    return {reinterpret_cast<const char*>(data.get()), static_cast<size_t>(size)};
  }
};

}  // namespace oj
