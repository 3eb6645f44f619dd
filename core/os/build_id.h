#pragma once

#include <string_view>

namespace oj {

/// The linker's hash of the binary that holds onnxjit and its LLVM; empty if it recorded none.
std::string_view build_id();

}  // namespace oj
