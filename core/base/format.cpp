// fmt's implementation is compiled here alone, so that no other file pays for it.
#define FMT_HEADER_ONLY
#include "core/base/format.h"

#include <fmt/format.h>

namespace oj::detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

}  // namespace oj::detail
