#include "core/compile/devices.h"

#include <array>
#include <atomic>

#include "core/base/text.h"
#include "core/compile/backend.h"
#include "core/os/machine.h"

namespace oj {
namespace {

std::atomic<Accelerators (*)()> finder = nullptr;

Accelerators find_visible() {
  for (const char* variable : {"ONNXJIT_DEVICES", "ZAIUDEVICES"}) {
    const std::string_view value = environment(variable);
    if (value == "0") return {.why_none = format("{}=0 hides them all", variable)};
    if (!value.empty()) break;
  }
  if (finder == nullptr) return {.why_none = "this program was built without them"};
  Accelerators found = finder.load()();
  // A card with memory of its own is usually faster than the GPU within a processor.
  std::ranges::sort(found.devices, {}, [](const auto& device) {
    const DeviceInfo& info = device->info();
    return std::tuple(info.kind == "cpu", info.kind != "gpu",
                      contains(info.features, kSharesHostMemory), -info.memory);
  });
  return found;
}

DeviceInfo describe_host() {
  const Target target = find_backend("cpu")->target("", "").value_or(Target());
  const std::string name = cpu_model_name();
  return {.name = name.empty() ? target.cpu : name,
          .kind = "cpu",
          .backend = "CPU",
          .driver = format("LLVM for {}, {}", target.triple, target.cpu),
          .memory = physical_memory(),
          .features = target.features};
}

}  // namespace

void register_accelerators(Accelerators (*find)()) { finder = find; }

// Neither list is ever destroyed, since daemon threads may run while the process exits.
const Accelerators& accelerators() {
  static const auto* const found = new Accelerators(find_visible());
  return *found;
}

const std::vector<DeviceInfo>& list_devices() {
  const auto info_of = [](const auto& device) { return device->info(); };
  static const auto* const all = new std::vector(
      concatenated({describe_host()}, map_to_vector(accelerators().devices, info_of)));
  return *all;
}

const AcceleratorBackend& find_accelerator(std::string_view wish) {
  const auto& [devices, why_none] = accelerators();
  if (devices.empty())
    invalid_input("the back end OPENCL needs a device, and there is none: {}", why_none);
  const bool is_number =
      !wish.empty() && wish.find_first_not_of("0123456789") == std::string_view::npos;
  std::vector<std::string> choices;
  for (const auto& device : devices) {
    const std::string number = format("{}", choices.size() + 1);
    const std::string& name = device->info().name;
    if (is_number ? wish == number : lower_case(name).find(lower_case(wish)) != std::string::npos)
      return *device;
    choices.push_back(format("{} '{}'", number, name));
  }
  invalid_input("there is no OpenCL device '{}'; the devices are {}", wish, join(choices));
}

}  // namespace oj
