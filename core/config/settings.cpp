#include "core/config/settings.h"

#include <array>
#include <mutex>
#include <optional>

#include "core/base/text.h"
#include "core/compile/devices.h"
#include "core/config/options.h"
#include "core/os/fork.h"

namespace oj {
namespace {

constexpr std::array<std::string_view, 4> kNames{"CPU", "INTERPRETER", "OPENCL", "AUTO"};

struct Settings {
  std::optional<std::string> backend;
  std::optional<std::string> disabled_operators;
  bool is_enabled = true;
};

/// Calls `use` with the process's settings, which are never destroyed.
void with_settings(FunctionRef<void(Settings&)> use) {
  static auto* const guarded = new std::pair<ForkSafeMutex, Settings>;
  const std::scoped_lock lock(guarded->first);
  use(guarded->second);
}

Settings current() {
  Settings copy;
  with_settings([&](const Settings& settings) { copy = settings; });
  return copy;
}

}  // namespace

std::string canonical_backend_name(std::string_view name) {
  if (!contains(kNames, upper_case(trimmed(name))))
    invalid_input("there is no back end '{}'; the back ends are {}", name, join(kNames));
  return lower_case(trimmed(name));
}

std::vector<std::string> list_backends() {
  std::vector<std::string> names;
  for (const std::string_view name : kNames) {
    if (name != "AUTO" && is_supported_backend(name)) names.emplace_back(name);
  }
  return names;
}

bool is_supported_backend(std::string_view name) {
  const std::string capitals = upper_case(trimmed(name));
  return capitals == "OPENCL" ? !accelerators().devices.empty() : contains(kNames, capitals);
}

void set_default_backend(std::string_view name) {
  const std::string canonical = canonical_backend_name(name);
  if (canonical == "opencl") find_accelerator("");
  with_settings([&](Settings& settings) { settings.backend = canonical; });
}

const char* default_backend() {
  const std::optional<std::string> chosen = current().backend;
  return std::ranges::find(kNames,
                           upper_case(chosen ? *chosen : Options::from_environment().backend))
      ->data();
}

void set_compilation_enabled(bool is_enabled) {
  with_settings([&](Settings& settings) { settings.is_enabled = is_enabled; });
}

bool is_compilation_enabled() { return current().is_enabled; }

void set_disabled_operators(std::string_view types) {
  Options().set("disabled-ops", types);
  with_settings([&](Settings& settings) { settings.disabled_operators = types; });
}

std::string disabled_operators() { return join(Options::defaults().disabled_operators, ","); }

void reset_process_settings() {
  with_settings([](Settings& settings) { settings = {}; });
}

void apply_process_settings(Options& options) {
  const Settings settings = current();
  if (settings.backend) options.set("backend", *settings.backend);
  if (settings.disabled_operators) options.set("disabled-ops", *settings.disabled_operators);
  if (!settings.is_enabled) options.set("backend", "interpreter");
}

}  // namespace oj
