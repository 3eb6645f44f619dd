#include "jit/opencl/opencl_backend.h"

#include <bit>
#include <mutex>
#include <sstream>

#include "core/compile/backend_registry.h"
#include "core/lower/device/device_passes.h"
#include "core/lower/lowering.h"
#include "core/os/log.h"
#include "core/passes/passes.h"
#include "jit/opencl/program.h"
#include "jit/opencl/source.h"
#include "jit/opencl/tensor_cores.h"

namespace oj::opencl {
namespace {

constexpr const char* kName = "opencl";

bool holds(const Device& device, Query query) { return device.number<uint32_t>(query) != 0; }

DeviceInfo describe(const Platform& platform, const Device& device) {
  const auto type = device.number<Flags>(Query::DeviceType);
  const auto of_platform = [&](Query query) {
    return ask_text(platform.api.clGetPlatformInfo, platform.handle, query);
  };
  DeviceInfo info{
      .name = device.text(Query::DeviceName),
      .kind = (type & kGpuDevice) != 0   ? "gpu"
              : (type & kCpuDevice) != 0 ? "cpu"
                                         : "accelerator",
      .backend = "OPENCL",
      .driver = format("{} {}; {}", of_platform(Query::PlatformName),
                       device.text(Query::DriverVersion), of_platform(Query::PlatformVersion)),
      .memory = device.number<int64_t>(Query::DeviceMemory)};
  std::istringstream extensions(device.text(Query::DeviceExtensions));
  for (std::string name; extensions >> name;) info.features.push_back(name);
  if (holds(device, Query::DeviceSharesHostMemory)) info.features.emplace_back(kSharesHostMemory);
  return info;
}

DeviceTraits traits_of(const Device& device) {
  const size_t items = std::min<size_t>(device.number<size_t>(Query::DeviceLargestGroup), 1024);
  // A driver keeps a little of the local memory for itself. A CPU's is just its cache.
  const int64_t local_bytes =
      std::min<int64_t>(device.number<int64_t>(Query::DeviceLocalMemory), 48 << 10);
  return {.compute_units = static_cast<int>(device.number<uint32_t>(Query::DeviceComputeUnits)),
          .largest_group = static_cast<int>(std::bit_floor(items)),
          .local_bytes = local_bytes - 256};
}

/// Why the kernels cannot run on `device`; null if they can.
const char* find_obstacle(const Device& device) {
  const std::string version = device.text(Query::DeviceVersion);
  if (!holds(device, Query::DeviceIsAvailable)) return "it is not available";
  if (!holds(device, Query::DeviceHasCompiler)) return "it has no compiler";
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") ||
      device.text(Query::DeviceProfile) != "FULL_PROFILE") {
    return "it lacks the full profile of OpenCL 1.2";
  }
  if (holds(device, Query::DeviceIsLittleEndian) != (std::endian::native == std::endian::little))
    return "its byte order is not the host's";
  if (traits_of(device).largest_group < 2 * WorkGroup::kWarp)
    return "its work groups are too small";
  return nullptr;
}

class OpenClDevice : public Backend {
 public:
  OpenClDevice(const Device& device, DeviceInfo info)
      : device_(device), info_(std::move(info)), traits_(traits_of(device)) {}

  const char* name() const override { return kName; }
  DeviceInfo device() const override { return info_; }
  bool is_accelerator() const override { return true; }

  std::string reason_to_refuse(const Node& node) const override {
    if (contains(info_.features, "cl_khr_fp64")) return "";
    const auto is_double = [](const auto& typed) { return typed.dtype() == DType::F64; };
    bool has_doubles = std::ranges::any_of(node.writes(), is_double);
    for (const Compute& stage : node.stages())
      visit(stage.expressions(), [&](const Expr& expr) { has_doubles |= is_double(expr); });
    return has_doubles ? "the device has no float64" : "";
  }

  std::vector<Pass> passes(const CodeOptions& options) const override {
    return {
        {"inline_views", inline_views},
        {"nest_concats", nest_concats},
        {"inline_dequantize", inline_dequantize},
        {"split_products", split_products},
        {"fuse_epilogues", fuse_epilogues},
        {"merge_products", merge_unplanned_products},
        {"merge_equal_computes", merge_equal_computes},
        {"inline_producers", inline_producers},
        {"inline_masks", inline_masks},
        {"fuse_attention",
         [&](Graph& graph) { fuse_attention(graph, traits_for(options), options.precision); }},
        {"split_sums", split_sums},
        {"narrow_tensors",
         [&](Graph& graph) {
           if (options.precision == Precision::F16) narrow_tensors(graph);
         }},
        {"choose_plans",
         [&](Graph& graph) { choose_group_plans(graph, traits_for(options), options); },
         /*is_required=*/true},
        {"order_weights", order_weights},
        {"guard_empty_sums", guard_empty_sums, /*is_required=*/true},
    };
  }

  Launch plan(Kernel& kernel) const override { return plan_launch(kernel, traits_); }

  // A driver may start a process, so it is called on the loading thread: a fork on any other would
  // wait for the load to end. The first object is the source, and the second the driver's binary.
  std::vector<Job> compile(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                           Code& code) const override {
    const std::string source = write_source(kernels, names, traits_);
    code.loaded = std::make_shared<BuiltProgram>(context(), source, "", names);
    code.objects = {Bytes::copy_of(source)};
    return {};
  }

  void prepare_for_disk(Code& code) const override {
    const std::string binary = static_cast<const BuiltProgram&>(*code.loaded).binary();
    if (!binary.empty()) code.objects.push_back(Bytes::copy_of(binary));
  }

  std::shared_ptr<const Executable> load(const Code& code,
                                         std::span<const KernelInfo> names) const override {
    const std::string_view source = code.objects.at(0).view();
    try {
      if (code.objects.size() > 1)
        return std::make_shared<BuiltProgram>(context(), source, code.objects[1].view(), names);
    } catch (const DeviceFailure& failure) {
      log(LogLevel::Info, "{}; building from source instead", failure.what());
    }
    return std::make_shared<BuiltProgram>(context(), source, "", names);
  }

  std::vector<std::string> text_forms() const override { return {kName}; }

  std::string code_text(std::span<const Kernel> kernels, std::span<const KernelInfo> names,
                        std::string_view) const override {
    return write_source(kernels, names, traits_);
  }

 private:
  /// The tensor cores are checked at their first use.
  DeviceTraits traits_for(const CodeOptions& options) const {
    DeviceTraits traits = traits_;
    traits.tensor_cores = options.tensor_cores;
    if (traits.tensor_cores != MatrixUnit::Auto) return traits;
    const std::scoped_lock lock(mutex_);
    if (!tensor_cores_work_)
      tensor_cores_work_ = has_tensor_cores(device_) && tensor_cores_work(device_);
    if (!*tensor_cores_work_) traits.tensor_cores = MatrixUnit::Off;
    return traits;
  }

  /// A lost one lives on until the sessions that used it have let go of it.
  ContextRef context() const {
    const std::scoped_lock lock(mutex_);
    if (!context_ || context_->is_lost()) context_ = std::make_shared<Context>(device_);
    return context_;
  }

  Device device_;
  DeviceInfo info_;
  DeviceTraits traits_;
  mutable std::mutex mutex_;
  mutable ContextRef context_;
  mutable std::optional<bool> tensor_cores_work_;
};

Accelerators find_devices() {
  Accelerators found{.why_none = "no OpenCL driver offers one"};
  try {
    for (const Platform& platform : open_platforms()) {
      for (Handle handle : list_all(platform.api.clGetDeviceIDs, platform.handle, kAnyDevice)) {
        const Device device{platform.api, handle};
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
