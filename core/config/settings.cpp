#include "core/config/settings.h"

#include <mutex>
#include <optional>

#include "core/base/util.h"
#include "core/config/options.h"
#include "core/os/fork.h"

namespace oj {
namespace {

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

void set_default_backend(const std::string& name) {
  with_settings([&](Settings& settings) { settings.backend = name; });
}

std::string default_backend() {
  const std::optional<std::string> chosen = current().backend;
  return chosen ? *chosen : Options::from_environment().backend;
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
