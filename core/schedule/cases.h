#pragma once

#include <vector>

#include "core/ir/compute.h"

namespace oj {

/// The stages of a strip that run for the sizes at which `condition` is 1.
struct Case {
  Dim condition;
  Strip strip;
};

/// Splits a strip by the conditions of its stages. At most one case holds in any run, and there is
/// none for the sizes at which no stage runs.
std::vector<Case> split_into_cases(const Strip& strip);

}  // namespace oj
