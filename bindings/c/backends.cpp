#include "bindings/c/boundary.h"
#include "bindings/c/handles.h"
#include "core/base/text.h"
#include "core/compile/backend_registry.h"
#include "core/config/backend_names.h"
#include "core/config/settings.h"
#include "core/os/fork.h"
#include "core/runtime/random_stream.h"
#include "core/runtime/thread_pool.h"
#include "jit/engine/cpu_backend.h"
#include "jit/opencl/opencl_backend.h"

using namespace oj;
using namespace oj::c;

namespace {

// This only takes note of some functions. LLVM and the drivers are set up when they are first used.
[[maybe_unused]] const bool kRegistered = [] {
  register_cpu_backend();
  register_opencl_backend();
  return true;
}();

/// A back end's name in capitals, as a text that lasts for good.
const char* lasting_name(const std::string& name) {
  static const auto* const names = new std::vector(map_to_vector(backend_names(), upper_case));
  return std::ranges::find(*names, upper_case(name))->c_str();
}

std::vector<const char*> list_backends() {
  std::vector<const char*> names;
  for (const std::string& name : backend_names()) {
    if (name != "auto" && is_supported_backend(name)) names.push_back(lasting_name(name));
  }
  return concatenated(names, {nullptr});
}

/// Pointers into `texts`, and then NULL.
std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  return concatenated(map_to_vector(texts, [](const std::string& text) { return text.c_str(); }),
                      {nullptr});
}

/// What is found out once. It is never destroyed, so its parts can be lent out for good.
class Machine {
 public:
  static const Machine& get() {
    const ForkDelay delay;
    static const auto* const instance = new Machine;
    return *instance;
  }

  const char* const* backends() const { return backend_pointers_.data(); }
  const oj_system* system() const { return &system_; }

 private:
  Machine() {
    for (const DeviceInfo& info : list_devices()) {
      devices_.push_back({.name = info.name.c_str(),
                          .kind = info.kind.c_str(),
                          .backend = info.backend.c_str(),
                          .driver = info.driver.c_str(),
                          .memory = info.memory,
                          .features = features_.emplace_back(c_strings(info.features)).data(),
                          .feature_count = info.features.size()});
    }
    device_pointers_ = map_to_vector(devices_, [](const oj_device& device) { return &device; });
    system_ = {1, usable_cores(), usable_cores(), device_pointers_.data(), devices_.size()};
  }

  std::vector<const char*> backend_pointers_ = list_backends();
  std::vector<std::vector<const char*>> features_;
  std::vector<oj_device> devices_;
  std::vector<const oj_device*> device_pointers_;
  oj_system system_{};
};

}  // namespace

oj_status* oj_list_backends(const char* const** names) {
  return create(names, [] { return Machine::get().backends(); });
}

bool oj_is_supported_backend(const char* name) {
  bool is_supported = false;
  oj_status_free(guarded([&] {
    const ForkDelay delay;
    is_supported = is_supported_backend(required(name, "name"));
  }));
  return is_supported;
}

oj_status* oj_set_backend(const char* name) {
  return guarded([&] {
    const ForkDelay delay;
    const std::string canonical = canonical_backend_name(required(name, "name"));
    if (is_accelerator_name(canonical)) find_accelerator(canonical, "");
    set_default_backend(canonical);
  });
}

oj_status* oj_get_backend(const char** name) {
  return create(name, [] {
    const ForkDelay delay;
    return lasting_name(default_backend());
  });
}

void oj_enable() { set_compilation_enabled(true); }
void oj_disable() { set_compilation_enabled(false); }
bool oj_is_enabled() { return is_compilation_enabled(); }

oj_status* oj_set_disabled_ops(const char* types) {
  return guarded([&] { set_disabled_operators(required(types, "types")); });
}

oj_status* oj_get_disabled_ops(oj_value** types) {
  return create(types, [] { return new_value(Tensor::scalar(disabled_operators())); });
}

void oj_set_seed(uint64_t seed) { set_default_seed(seed); }

void oj_reset_settings() {
  reset_process_settings();
  set_default_seed(std::nullopt);
}

oj_status* oj_system_metadata(const oj_system** system) {
  return create(system, [] { return Machine::get().system(); });
}

oj_status* oj_session_placement(const oj_session* session, oj_placement_visitor visit,
                                void* context) {
  return guarded([&] {
    required(visit, "visit");
    for (const PlacedNode& placed : required(session, "session")->session.placement()) {
      const oj_placed_node shown{placed.node.type.c_str(), placed.node.name.c_str(),
                                 placed.backend.c_str(), placed.reason.c_str()};
      visit(context, &shown);
    }
  });
}
