#pragma once

#include <vector>

#include "core/base/memory.h"
#include "core/runtime/program.h"

namespace oj {

/// The kernels for an accelerator.
struct AcceleratorCode {
  std::string source;
  std::string binary;  ///< What the driver made of the source; may be empty.
};

/// A compiled model, with no address of this process in it. However one was come by, it runs
/// through the same Executor.
struct Artifact {
  Program program;
  std::vector<Bytes> objects;  ///< Relocatable object files that define the program's kernels.
  std::vector<std::string> features;  ///< What the objects need of a CPU, by LLVM's names.
  Bytes weights;  ///< Packed as the kernels read them, and aligned to kAlignment.
  AcceleratorCode accelerator_code;
};

}  // namespace oj
