#pragma once

#include <vector>

#include "core/base/digest.h"
#include "core/ir/kernel.h"
#include "core/schedule/assignment.h"

namespace oj {

/// A constant that a run reads.
struct Weight {
  Value value;
  Digest key;
};

/// A Program, with what has to be compiled and packed to make it an Artifact.
struct Schedule {
  Program program;
  std::vector<std::vector<Kernel>> kernels;  ///< For each of the program's back ends.
  std::vector<Weight> weights;
};

/// Has a back end plan the loops of a kernel.
using KernelPlanner = FunctionRef<Launch(BackendId, Kernel&)>;

/// Turns a graph into steps. It decides where each value lives and for how long, which nodes share
/// a kernel, and what is copied between memories. `backends` have no kernels yet.
Schedule make_schedule(const Graph& graph, const Assignment& assignment,
                       std::vector<BackendKernels> backends, KernelPlanner plan);

}  // namespace oj
