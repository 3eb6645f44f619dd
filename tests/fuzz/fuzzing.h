#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "core/base/error.h"
#include "core/base/util.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

namespace oj {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// The path of a file that holds the input, until the next call.
inline std::string as_file(std::string_view bytes) {
  static const int kFile = memfd_create("input", 0);
  if (ftruncate(kFile, 0) != 0 || pwrite(kFile, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return format("/proc/self/fd/{}", kFile);
}

/// Whether `read` succeeds. To refuse is fine; an internal error or a foreign exception is a
/// finding.
inline bool succeeds(FunctionRef<void()> read) {
  try {
    read();
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Internal) return false;
    std::fprintf(stderr, "%s\n", error.what());
    std::abort();
  } catch (const std::bad_alloc&) {
    return false;
  } catch (const std::length_error&) {
    return false;
  }
}

}  // namespace oj
