#pragma once

#include <string_view>

namespace oj {

/// An environment variable's value. It is empty if there is none, and in a setuid program.
std::string_view trusted_environment(const char* variable);

/// Adds `lines` to the file in which `perf` looks up the names of this process's generated code.
/// Returns false if it cannot.
bool append_to_perf_map(std::string_view lines);

}  // namespace oj
