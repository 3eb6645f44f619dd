#pragma once

#include "core/export/exporter.h"

namespace oj {

/// Writes the object files of exported libraries with LLVM.
const ObjectWriter& llvm_object_writer();

}  // namespace oj
