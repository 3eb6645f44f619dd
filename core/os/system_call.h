#pragma once

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace oj {

/// Returns the result of a system call, or throws std::system_error if it is negative.
inline int64_t checked(int64_t result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

}  // namespace oj
