#pragma once

#include "core/compile/compiler.h"
#include "core/source/model_source.h"

namespace oj {

/// A schedule for a library, which can compile no variant: each fact that lowering asks for is
/// taken from `assumed`, whose items read "NODE:1,2". Throws Unsupported for a model that no
/// library can run, and names the flag that would help.
Schedule make_final_schedule(const Compiler& compiler, ModelSource& source, Assumptions assumptions,
                             std::vector<std::string> assumed);

}  // namespace oj
