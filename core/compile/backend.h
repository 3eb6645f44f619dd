#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "core/config/options.h"
#include "core/ir/kernel.h"
#include "core/passes/pass_runner.h"
#include "core/runtime/artifact.h"
#include "core/target/target.h"

namespace oj {

/// A feature of an accelerator whose memory is the host's.
inline constexpr std::string_view kSharesHostMemory = "shares_host_memory";

struct DeviceInfo {
  std::string name;
  std::string kind;     ///< "cpu", "gpu" or "accelerator".
  std::string backend;  ///< What drives it, in capitals.
  std::string driver;
  int64_t memory = 0;  ///< In bytes.
  std::vector<std::string> features;
};

/// Work that any thread may do.
using Job = std::function<void()>;

/// What runs kernels on one device: the JIT for a CPU, the interpreter, or a driver for an
/// accelerator. Any number of threads may use one at once.
class Backend {
 public:
  virtual ~Backend() = default;

  /// As the option `backend` spells it.
  virtual const char* name() const = 0;
  virtual DeviceInfo device() const = 0;

  /// Whether its kernels work in a device's own memory, which its Executables then give.
  virtual bool is_accelerator() const { return false; }

  /// The CPU that it generates machine code for; null if it generates none.
  virtual const Target* target() const { return nullptr; }

  /// Why it will not run a Compute, a Strip or a Concat; empty if it will.
  virtual std::string reason_to_refuse(const Node&) const { return ""; }

  /// What turns an imported graph into kernels for it, in order. They may refer to `options`.
  virtual std::vector<Pass> passes(const CodeOptions& options) const = 0;

  /// Decides how the loops of `kernel` run, and so how it divides into tasks.
  virtual Launch plan(Kernel& kernel) const = 0;

  /// Fills in `code` for kernels that have their plans. It may leave work to the jobs that it
  /// returns, which refer to its arguments.
  virtual std::vector<Job> compile(std::span<const Kernel> kernels,
                                   std::span<const KernelInfo> names, Code& code) const = 0;

  /// Adds to compiled code whatever makes it quicker to load again, before it goes to the cache.
  virtual void prepare_for_disk(Code&) const {}

  /// For code that `compile` has not left loaded, or that comes from the cache. An accelerator's
  /// back end throws DeviceFailure from here and from `compile`.
  virtual std::shared_ptr<const Executable> load(const Code& code,
                                                 std::span<const KernelInfo> names) const = 0;

  /// The forms in which it can show its code, such as "asm".
  virtual std::vector<std::string> text_forms() const { return {}; }
  virtual std::string code_text(std::span<const Kernel>, std::span<const KernelInfo>,
                                std::string_view /*form*/) const {
    return "";
  }
};

using BackendRef = std::shared_ptr<const Backend>;

/// It has no passes, so it checks those of the others as well as their code.
BackendRef interpreter_backend();

}  // namespace oj
