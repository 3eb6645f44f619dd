#pragma once

#include <vector>

namespace oj {

struct HostFunction {
  const char* name;
  const void* address;
};

/// All that generated code can reach in this process: parts of the C library.
std::vector<HostFunction> host_functions();

}  // namespace oj
