#pragma once

#include <cstdint>

#include "core/base/dtype.h"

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

}  // namespace oj
