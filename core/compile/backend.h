#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/cache/digest.h"
#include "core/ir/kernel.h"
#include "core/runtime/artifact.h"
#include "core/runtime/device.h"
#include "core/target/target.h"

namespace oj {

/// Turns kernels into something that runs in the host's memory.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The CPU to generate code for, by LLVM's names, or "" for this machine's. A back end that
  /// generates none has no target, and is given graphs that no pass has touched.
  virtual std::optional<Target> target(const std::string& triple, const std::string& cpu) const = 0;

  /// The cryptographic hash for the keys of the cache. A back end without one is never cached.
  virtual HashFunction hash_function() const { return nullptr; }

  /// How `kernel` divides into tasks.
  virtual Launch launch(const Kernel& kernel, const std::optional<Target>& target) const = 0;

  /// Fills in `artifact.objects` with code for `kernels`, which its program lists in that order.
  /// Returns how many kernels were compiled.
  virtual size_t compile(std::span<const Kernel> kernels, const std::optional<Target>& target,
                         Artifact& artifact) const = 0;

  /// Makes an artifact's kernels callable. Only the interpreter is given `kernels`, since it has no
  /// code.
  virtual std::unique_ptr<Device> load(const Artifact& artifact,
                                       std::vector<Kernel> kernels) const = 0;

  /// The generated code as text: `form` is "llvm" or "asm".
  virtual std::string disassemble(std::span<const Kernel> kernels,
                                  const std::optional<Target>& target,
                                  std::string_view form) const = 0;
};

/// Makes a back end available under `name`. The interpreter always is.
void register_backend(std::string name, std::shared_ptr<const Backend> backend);

/// "cpu" or "interpreter". Throws Unsupported if this program was built without it.
std::shared_ptr<const Backend> find_backend(std::string_view name);

}  // namespace oj
