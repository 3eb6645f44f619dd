#pragma once

#include <string>
#include <string_view>

#include "core/runtime/program.h"

namespace oj {

/// A Program as the cache and exported libraries keep it. Only the same build may read it back,
/// but on a machine of any architecture.
std::string serialize(const Program& program);
Program deserialize_program(std::string_view bytes);

}  // namespace oj
