#pragma once

#include <string>

#include "core/ir/graph.h"
#include "core/ir/kernel.h"

// Values and variables are numbered as they appear, so equal structures print alike.

namespace oj {

std::string to_string(const Graph& graph);
std::string to_string(const Compute& compute);
std::string to_string(const Kernel& kernel);

}  // namespace oj
