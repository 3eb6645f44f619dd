#pragma once

#include <vector>

#include "core/compile/islands.h"
#include "core/ir/kernel.h"
#include "core/runtime/program.h"

namespace oj {

/// A constant, and where it goes among the weights.
struct Weight {
  Value value;
  int64_t offset;

  int64_t bytes() const {
    return saturating_mul(product(value.shape()).value(), byte_size(value.dtype()));
  }
};

/// A Program, with what has to be compiled and packed to make it an Artifact.
struct Plan {
  Program program;
  std::vector<Kernel> kernels;  ///< Those to compile for the CPU.
  std::vector<Kernel> interpreted_kernels;
  std::vector<Kernel> accelerator_kernels;
  std::vector<Weight> weights;
  int64_t weight_bytes = 0;
};

using Launcher = FunctionRef<Launch(Place, const Kernel&)>;

/// Decides where each value lives and for how long, which nodes share a kernel, and what is copied
/// to and from the accelerator.
Plan make_plan(const Graph& graph, const Places& places, Launcher launch);

/// Evaluates a plan's constants into one block of `bytes`, on all cores. It lets go of each once it
/// is packed, so that a model is not in memory twice.
Bytes pack_weights(std::vector<Weight> weights, int64_t bytes);

}  // namespace oj
