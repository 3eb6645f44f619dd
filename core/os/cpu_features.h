#pragma once

#include <string_view>
#include <vector>

namespace oj {

/// Whether this machine cannot use a feature, by LLVM's name. Those that generated code never
/// depends on are not known, and never lacking.
bool cpu_lacks(std::string_view feature);

/// The features that `cpu_lacks` knows on this architecture.
std::vector<std::string_view> known_cpu_features();

/// Asks Linux to let this process use AMX's tile registers. It refuses if it is older than 5.16, or
/// if a thread has an alternate signal stack that is too small to save them.
bool request_amx();

}  // namespace oj
