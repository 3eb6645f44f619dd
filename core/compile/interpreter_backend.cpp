#include "core/compile/backend.h"
#include "core/interpreter/interpreter.h"

namespace oj {
namespace {

class InterpreterBackend : public Backend {
 public:
  const char* name() const override { return "interpreter"; }
  DeviceInfo device() const override {
    return {.name = name(), .kind = "cpu", .backend = "INTERPRETER"};
  }
  std::vector<Pass> passes(const CodeOptions&) const override { return {}; }
  Launch plan(Kernel& kernel) const override { return InterpretedKernel(kernel).launch(); }

  std::vector<Job> compile(std::span<const Kernel> kernels, std::span<const KernelInfo>,
                           Code& code) const override {
    code.loaded = interpret(kernels);
    return {};
  }

  std::shared_ptr<const Executable> load(const Code&, std::span<const KernelInfo>) const override {
    internal_error("the interpreter's kernels cannot come from the disk");
  }
};

}  // namespace

BackendRef interpreter_backend() { return std::make_shared<InterpreterBackend>(); }

}  // namespace oj
