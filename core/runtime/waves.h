#pragma once

#include "core/runtime/program.h"

namespace oj {

/// Reorders the host's kernels into waves: runs of steps that do not depend on each other, such as
/// the branches of an Inception block. A wave's steps can run side by side, and its threads meet
/// once. That order needs more memory and cache than the model's own, so it is for many threads.
void arrange_in_waves(Program& program);

}  // namespace oj
