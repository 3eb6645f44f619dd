#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oj {

/// Lets options and files name a kind of accelerator. It is called while the program starts.
void add_backend_name(const char* name);

/// "cpu", "interpreter", the kinds of accelerator, and "auto".
std::vector<std::string> backend_names();

/// One of those, from a name in any case. Throws InvalidInput, listing them, for any other.
std::string canonical_backend_name(std::string_view name);

}  // namespace oj
