#include "core/session/backend.h"

#include <map>
#include <mutex>

#include "core/interpreter/interpreter.h"

namespace oj {
namespace {

class InterpreterBackend : public Backend {
 public:
  std::optional<Target> target(const std::string&, const std::string&) const override {
    return std::nullopt;
  }

  Launch launch(const Kernel& kernel, const std::optional<Target>&) const override {
    return InterpretedKernel(kernel).launch();
  }

  size_t compile(std::span<const Kernel>, const std::optional<Target>&, Artifact&) const override {
    return 0;
  }

  std::unique_ptr<Device> load(const Artifact&, std::vector<Kernel> kernels) const override {
    return interpret(std::move(kernels));
  }

  std::string disassemble(std::span<const Kernel>, const std::optional<Target>&,
                          std::string_view) const override {
    invalid_input("the interpreter generates no code");
  }
};

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const Backend>> backends{
      {"interpreter", std::make_shared<InterpreterBackend>()}};
};

Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

void register_backend(std::string name, std::shared_ptr<const Backend> backend) {
  const std::scoped_lock lock(registry().mutex);
  registry().backends.emplace(std::move(name), std::move(backend));
}

std::string canonical_backend_name(std::string_view name) {
  std::string key(name);
  for (char& c : key) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return key;
}

std::shared_ptr<const Backend> find_backend(std::string_view name) {
  const std::string key = canonical_backend_name(name);
  const std::scoped_lock lock(registry().mutex);
  const auto& backends = registry().backends;
  if (const auto found = backends.find(key); found != backends.end()) return found->second;
  invalid_input("there is no back end '{}'; the back ends are {}", name,
                join(backends, ", ", [](const auto& entry) { return entry.first; }));
}

}  // namespace oj
