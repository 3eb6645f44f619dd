#pragma once

#include "core/onnx/build/import.h"
#include "core/runtime/executor.h"

namespace oj {

/// It goes by the name alone: loading a library runs its code, which no ".onnx" file may bring
/// about.
inline bool is_library(std::string_view path) { return path.ends_with(".so"); }

/// An exported library, as a program of one step that calls its entry point. So a session treats it
/// like any model, whatever release made it.
std::shared_ptr<const Executor> load_library(const std::string& path,
                                             const Assumptions& assumptions);

}  // namespace oj
