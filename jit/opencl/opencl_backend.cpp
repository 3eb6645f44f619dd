#include "jit/opencl/opencl_backend.h"

#include <bit>
#include <mutex>
#include <sstream>

#include "core/compile/backend_registry.h"
#include "core/lower/lowering.h"
#include "core/os/log.h"
#include "core/passes/passes.h"
#include "jit/opencl/plans.h"
#include "jit/opencl/program.h"
#include "jit/opencl/scalars.h"

namespace oj::opencl {
namespace {

constexpr const char* kName = "opencl";

GroupPlan choose_plan(const Kernel& kernel) {
  const Compute& compute = kernel.body.stages.front();
  if (std::optional<GroupPlan> tiles = plan_tiles(compute)) return *tiles;
  if (std::optional<GroupPlan> rows = plan_rows(compute)) return *rows;
  return plan_elements(compute);
}

std::string text_of(Handle device, Query query) {
  return ask_text(api().clGetDeviceInfo, device, query);
}

bool holds(Handle device, Query query) {
  return ask_number<uint32_t>(api().clGetDeviceInfo, device, query) != 0;
}

DeviceInfo describe(Handle platform, Handle device) {
  const auto type = ask_number<Flags>(api().clGetDeviceInfo, device, Query::DeviceType);
  DeviceInfo info{
      .name = text_of(device, Query::DeviceName),
      .kind = (type & kGpuDevice) != 0   ? "gpu"
              : (type & kCpuDevice) != 0 ? "cpu"
                                         : "accelerator",
      .backend = "OPENCL",
      .driver =
          format("{} {}; {}", ask_text(api().clGetPlatformInfo, platform, Query::PlatformName),
                 text_of(device, Query::DriverVersion),
                 ask_text(api().clGetPlatformInfo, platform, Query::PlatformVersion)),
      .memory = ask_number<int64_t>(api().clGetDeviceInfo, device, Query::DeviceMemory)};
  std::istringstream extensions(text_of(device, Query::DeviceExtensions));
  for (std::string name; extensions >> name;) info.features.push_back(name);
  if (holds(device, Query::DeviceSharesHostMemory)) info.features.emplace_back(kSharesHostMemory);
  return info;
}

/// Why the kernels cannot run on `device`; null if they can.
const char* find_obstacle(Handle device) {
  const std::string version = text_of(device, Query::DeviceVersion);
  if (!holds(device, Query::DeviceIsAvailable)) return "it is not available";
  if (!holds(device, Query::DeviceHasCompiler)) return "it has no compiler";
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") ||
      text_of(device, Query::DeviceProfile) != "FULL_PROFILE") {
    return "it lacks the full profile of OpenCL 1.2";
  }
  if (holds(device, Query::DeviceIsLittleEndian) != (std::endian::native == std::endian::little))
    return "its byte order is not the host's";
  if (ask_number<size_t>(api().clGetDeviceInfo, device, Query::DeviceLargestGroup) < kGroupSize)
    return "its work groups are too small";
  return nullptr;
}

class OpenClDevice : public Backend {
 public:
  OpenClDevice(Handle device, DeviceInfo info) : device_(device), info_(std::move(info)) {}

  const char* name() const override { return kName; }
  DeviceInfo device() const override { return info_; }
  bool is_accelerator() const override { return true; }

  std::string reason_to_refuse(const Node& node) const override {
    if (node.as<Strip>() != nullptr) return "it works step by step, which suits the CPU";
    if (contains(info_.features, "cl_khr_fp64")) return "";
    const auto is_double = [](const auto& typed) { return typed.dtype() == DType::F64; };
    bool has_doubles = std::ranges::any_of(node.writes(), is_double);
    for (const Compute& stage : node.stages())
      visit(stage.expressions(), [&](const Expr& expr) { has_doubles |= is_double(expr); });
    return has_doubles ? "the device has no float64" : "";
  }

  std::vector<Pass> passes(const CodeOptions&) const override {
    return {
        {"inline_views", inline_views},
        {"nest_concats", nest_concats},
        {"fuse_epilogues", fuse_epilogues},
        {"order_weights", order_weights},
        {"inline_producers", inline_producers},
        {"guard_empty_sums", guard_empty_sums, /*is_required=*/true},
    };
  }

  Launch plan(Kernel& kernel) const override {
    const GroupPlan plan = choose_plan(kernel);
    return {.tasks = plan.groups, .plan = plan.text};
  }

  // A driver may start a process, so it is called on the loading thread: a fork on any other would
  // wait for the load to end.
  std::vector<Job> compile(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                           Code& code) const override {
    build_program(context(), code_text(kernels, names, kName), names, code);
    return {};
  }

  void prepare_for_disk(Code& code) const override { add_binary(code); }

  std::shared_ptr<const Executable> load(const Code& code,
                                         std::span<const KernelInfo> names) const override {
    return load_program(context(), code, names);
  }

  std::vector<std::string> text_forms() const override { return {kName}; }

  std::string code_text(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                        std::string_view) const override {
    std::string text(prelude());
    for (size_t i = 0; i < kernels.size(); ++i) {
      Writer writer(kernels[i]);
      choose_plan(kernels[i]).write(writer);
      text += "\n" + writer.finish(names[i].symbol);
    }
    return text;
  }

 private:
  const Context& context() const {
    const std::scoped_lock lock(mutex_);
    if (!context_) context_ = std::make_unique<Context>(device_);
    return *context_;
  }

  Handle device_;
  DeviceInfo info_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Context> context_;
};

/// The handles that `list` gives after `arguments`. To OpenCL, that there are none is an error.
template <class List, class... Args>
std::vector<Handle> list_all(List* list, Args... arguments) {
  uint32_t count = 0;
  if (list(arguments..., 0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<Handle> handles(count);
  if (list(arguments..., count, handles.data(), nullptr) != 0) return {};
  return handles;
}

Accelerators find_devices() {
  Accelerators found{.why_none = "no OpenCL driver offers one"};
  try {
    for (Handle platform : list_all(api().clGetPlatformIDs)) {
      for (Handle device : list_all(api().clGetDeviceIDs, platform, kAnyDevice)) {
        DeviceInfo info = describe(platform, device);
        if (const char* obstacle = find_obstacle(device)) {
          found.why_none = format("'{}' cannot be used, because {}", info.name, obstacle);
          log(LogLevel::Info, "{}", found.why_none);
        } else {
          found.devices.push_back(std::make_shared<OpenClDevice>(device, std::move(info)));
        }
      }
    }
  } catch (const DeviceFailure& failure) {
    found.why_none = failure.what();
  }
  return found;
}

}  // namespace
}  // namespace oj::opencl

void oj::register_opencl_backend() {
  register_accelerators({opencl::kName, "OpenCL", opencl::find_devices});
}
