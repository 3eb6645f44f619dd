#pragma once

#include <functional>
#include <optional>

#include "core/ir/product.h"
#include "core/lower/device/tilings.h"
#include "jit/opencl/writer.h"

namespace oj::opencl {

/// One way to run a kernel, or a stage of one, on a device.
struct GroupPlan {
  std::string text;  ///< For people.
  Dim groups;
  int items;  ///< Of each group.

  /// The code of the group whose number is `group`.
  std::function<void(Writer& out, const std::string& group)> write;

  int64_t local_bytes = 0;  ///< That it takes of the workspace.
  Dim steps{};              ///< If it can be stopped between the steps of a sequential loop.
};

/// The items of a group where nothing else decides.
inline int usual_items(const DeviceTraits& device) { return std::min(device.largest_group, 256); }

/// A product by the plan on its Dot, if it has one.
std::optional<GroupPlan> plan_product(const Compute& compute);
GroupPlan plan_tiles(const Compute& compute, const Product& product);
GroupPlan plan_gemv(const Compute& compute, const Product& product);

/// A depthwise convolution, or another small window: an item's results share their loads.
std::optional<GroupPlan> plan_windows(const Compute& compute, const DeviceTraits& device);

/// A work group for each row, if its results share a reduction or one is long enough to share out.
std::optional<GroupPlan> plan_rows(const Compute& compute, const DeviceTraits& device);

/// A work item for each result.
GroupPlan plan_elements(const Compute& compute, const DeviceTraits& device);

/// Several stages, or steps in order.
GroupPlan plan_strip(const Strip& strip, const DeviceTraits& device);

/// The elements of `operand` in run number `run` along `depth`. Those past its end are zero.
std::vector<Expr> run_of(const Expr& operand, const Dim& depth, const Dim& run, int length);

/// Starts the code of a kernel that has one item for each value of `variables`.
void define_for_item(Writer& out, const std::string& group, const std::vector<Dim>& variables);

}  // namespace oj::opencl
