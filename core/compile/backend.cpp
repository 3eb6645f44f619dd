#include "core/compile/backend.h"

#include <map>
#include <mutex>

#include "core/interpreter/interpreter.h"
#include "core/os/fork.h"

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
  ForkSafeMutex mutex;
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

std::shared_ptr<const Backend> find_backend(std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().backends.find(std::string(name));
  if (found == registry().backends.end()) unsupported("this program has no back end '{}'", name);
  return found->second;
}

}  // namespace oj
