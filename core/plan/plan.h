#pragma once

#include <vector>

#include "core/ir/graph.h"
#include "core/ir/kernel.h"
#include "core/runtime/program.h"

namespace oj {

/// A constant, and where it goes among the weights.
struct Weight {
  Value value;
  int64_t offset;
};

/// A Program, with what has to be compiled and packed to make it an Artifact.
struct Plan {
  Program program;
  std::vector<Kernel> kernels;
  std::vector<Weight> weights;
  int64_t weight_bytes = 0;
};

/// Decides where each value lives and for how long, and which nodes share a kernel.
Plan make_plan(const Graph& graph, FunctionRef<Launch(const Kernel&)> launch);

/// Evaluates the plan's constants into one block, on all cores.
Bytes pack_weights(const Plan& plan);

}  // namespace oj
