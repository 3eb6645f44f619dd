#include "core/compile/backend_registry.h"

#include "core/base/text.h"
#include "core/config/backend_names.h"

namespace oj {
namespace {

Jit registered_jit;

// No list here is ever destroyed, since daemon threads may run while the process exits.
std::vector<AcceleratorKind>& kinds() {
  static auto* const all = new std::vector<AcceleratorKind>;
  return *all;
}

Accelerators find_visible() {
  for (const char* variable : {"ONNXJIT_DEVICES", "ZAIUDEVICES"}) {
    const std::string_view value = environment(variable);
    if (value == "0") return {.why_none = format("{}=0 hides them all", variable)};
    if (!value.empty()) break;
  }
  Accelerators all{.why_none = "this program was built without them"};
  for (const AcceleratorKind& kind : kinds()) {
    const Accelerators found = kind.find();
    append(all.devices, found.devices);
    all.why_none = found.why_none;
  }
  // A card with memory of its own is usually faster than the GPU within a processor.
  std::ranges::sort(all.devices, {}, [](const BackendRef& backend) {
    const DeviceInfo info = backend->device();
    return std::tuple(info.kind == "cpu", info.kind != "gpu",
                      contains(info.features, kSharesHostMemory), -info.memory);
  });
  return all;
}

}  // namespace

void register_jit(const Jit& jit) { registered_jit = jit; }

const Jit& jit() {
  if (registered_jit.open == nullptr) unsupported("this program was built without the JIT");
  return registered_jit;
}

void register_accelerators(const AcceleratorKind& kind) {
  kinds().push_back(kind);
  add_backend_name(kind.name);
}

const Accelerators& accelerators() {
  static const auto* const found = new Accelerators(find_visible());
  return *found;
}

bool is_accelerator_name(std::string_view backend) {
  return std::ranges::count(kinds(), backend, &AcceleratorKind::name) > 0;
}

const std::vector<DeviceInfo>& list_devices() {
  static const auto* const all =
      new std::vector(map_to_vector(concatenated({jit().open("", "")}, accelerators().devices),
                                    [](const BackendRef& backend) { return backend->device(); }));
  return *all;
}

BackendRef find_accelerator(std::string_view kind, std::string_view wish) {
  const auto& [devices, why_none] = accelerators();
  const bool is_number =
      !wish.empty() && wish.find_first_not_of("0123456789") == std::string_view::npos;
  std::vector<std::string> choices;
  for (size_t i = 0; i < devices.size(); ++i) {
    if (!kind.empty() && devices[i]->name() != kind) continue;
    const std::string number = format("{}", i + 1);
    const std::string name = devices[i]->device().name;
    if (is_number ? wish == number : lower_case(name).find(lower_case(wish)) != std::string::npos)
      return devices[i];
    choices.push_back(format("{} '{}'", number, name));
  }
  if (choices.empty())
    invalid_input("the back end {} needs a device, and there is none: {}", upper_case(kind),
                  why_none);
  const auto known = std::ranges::find(kinds(), kind.empty() ? devices.front()->name() : kind,
                                       &AcceleratorKind::name);
  invalid_input("there is no {} device '{}'; the devices are {}", known->title, wish,
                join(choices));
}

bool is_supported_backend(std::string_view name) {
  const std::string canonical = lower_case(trimmed(name));
  if (!is_accelerator_name(canonical)) return contains(backend_names(), canonical);
  return std::ranges::any_of(accelerators().devices,
                             [&](const BackendRef& device) { return device->name() == canonical; });
}

}  // namespace oj
