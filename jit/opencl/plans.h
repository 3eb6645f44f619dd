#pragma once

#include <functional>
#include <optional>

#include "jit/opencl/writer.h"

namespace oj::opencl {

/// One way to run a Compute on a device.
struct GroupPlan {
  std::string text;  ///< For people.
  Dim groups;
  std::function<void(Writer&)> write;
};

/// A matrix product or a convolution, in tiles that pass through local memory.
std::optional<GroupPlan> plan_tiles(const Compute& compute);

/// A work group for each row, if its results share a reduction or one is long enough to share out.
std::optional<GroupPlan> plan_rows(const Compute& compute);

/// A work item for each result.
GroupPlan plan_elements(const Compute& compute);

}  // namespace oj::opencl
