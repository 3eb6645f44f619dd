#pragma once

#include <string_view>

namespace oj {

/// Whether this machine cannot use a feature, by LLVM's name. Those that generated code never
/// depends on are not known, and never lacking.
bool cpu_lacks(std::string_view feature);

}  // namespace oj
