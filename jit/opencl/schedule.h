#pragma once

#include <functional>
#include <optional>

#include "jit/opencl/writer.h"

namespace oj::opencl {

/// One way to run a Compute on a device.
struct Schedule {
  Dim groups;
  std::function<void(Writer&)> write;
};

/// A matrix product or a convolution, in tiles that pass through local memory.
std::optional<Schedule> schedule_tiles(const Compute& compute);

/// A work group for each row, if its results share a reduction or one is long enough to share out.
std::optional<Schedule> schedule_rows(const Compute& compute);

/// A work item for each result.
Schedule schedule_elements(const Compute& compute);

}  // namespace oj::opencl
