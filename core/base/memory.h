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

/// Zeroed pages straight from the system, huge where it offers them, for large and lasting blocks.
std::shared_ptr<std::byte> allocate_pages(int64_t bytes);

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
