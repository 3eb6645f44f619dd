#pragma once

#include "core/compile/compiler.h"

namespace oj {

/// A plan for a library, which can compile no variant: each fact that lowering asks for is taken
/// from `assumed`, whose items read "NODE:1,2". Throws Unsupported for a model that no library can
/// run, and names the flag that would help.
Plan make_final_plan(const Compiler& compiler, ModelSource& source, Assumptions assumptions,
                     std::vector<std::string> assumed);

}  // namespace oj
