#pragma once

#include <span>

#include "core/ir/graph.h"
#include "core/ir/kernel.h"

namespace oj {

/// The kernel that computes a node for the sizes at which `condition` is 1.
struct Case {
  Dim condition;
  KernelCall call;
};

/// Turns nodes into kernels, on all cores. A node whose stages have conditions gives a kernel for
/// each of them, so that a run executes only the plan that suits its sizes.
class KernelExtractor {
 public:
  explicit KernelExtractor(std::span<const Node> nodes) : nodes_(nodes) {}

  /// The cases of the next node. A reshape has none, nor has a node that the host runs.
  std::vector<Case> next();

 private:
  std::span<const Node> nodes_;  // From the batch's first on.
  std::vector<std::vector<Case>> batch_;
  size_t taken_ = 0;
};

}  // namespace oj
