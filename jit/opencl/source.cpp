#include "jit/opencl/source.h"

#include "jit/opencl/plans.h"
#include "jit/opencl/scalars.h"
#include "jit/opencl/tensor_cores.h"

namespace oj::opencl {
namespace {

// Local memory that stays free for the reductions which a group shares.
constexpr int64_t kSpareLocalBytes = 6 << 10;

GroupPlan choose_plan(const Kernel& kernel, const DeviceTraits& device) {
  if (!kernel.body.is_plain()) return plan_strip(kernel.body, device);
  const Compute& compute = kernel.body.stages.front();
  if (std::optional<GroupPlan> product = plan_product(compute)) return *product;
  if (std::optional<GroupPlan> windows = plan_windows(compute, device)) return *windows;
  if (std::optional<GroupPlan> rows = plan_rows(compute, device)) return *rows;
  return plan_elements(compute, device);
}

Writer write(const Kernel& kernel, const GroupPlan& plan, const DeviceTraits& device) {
  Writer writer(kernel, plan.items, device.local_bytes - plan.local_bytes - kSpareLocalBytes);
  plan.write(writer, "group");
  return writer;
}

}  // namespace

Launch plan_launch(const Kernel& kernel, const DeviceTraits& device) {
  const GroupPlan plan = choose_plan(kernel, device);
  const Writer writer = write(kernel, plan, device);
  return {.tasks = plan.groups,
          .scratch_bytes = writer.scratch_bytes(),
          .grain = plan.items,
          .largest_index = writer.largest_index(),
          .steps = plan.steps,
          .plan = format("{}, {} items in a group", plan.text, plan.items)};
}

std::string write_source(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                         const DeviceTraits& device) {
  bool can_fault = false;
  PlanRef on_tensor_cores;
  for (const Kernel& kernel : kernels) {
    for (const Compute& stage : kernel.body.stages) {
      can_fault |= !find_all(stage.expressions(), Op::Require).empty();
      const std::optional<Expr> dot = stage.dot();
      if (dot && (*dot)->plan && (*dot)->plan->micro_kernel->group > 1)
        on_tensor_cores = (*dot)->plan;
    }
  }
  std::string text(prelude());
  if (on_tensor_cores && !on_tensor_cores->group.is_emulated) text += "#define NATIVE_MMA\n";
  if (on_tensor_cores) text += tensor_core_source();
  for (size_t i = 0; i < kernels.size(); ++i)
    text += "\n" + write(kernels[i], choose_plan(kernels[i], device), device)
                       .finish(names[i].symbol, can_fault);
  return text;
}

}  // namespace oj::opencl
