#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/ir/graph.h"
#include "core/ir/kernel.h"
#include "core/runtime/accelerator.h"
#include "core/runtime/artifact.h"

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

/// Turns kernels into something that one device with memory of its own runs.
class AcceleratorBackend {
 public:
  virtual ~AcceleratorBackend() = default;

  virtual const DeviceInfo& info() const = 0;

  /// Why it will not run a Compute, a Strip or a Concat; empty if it will.
  virtual std::string objection_to(const Node& node) const = 0;

  virtual Launch launch(const Kernel& kernel) const = 0;
  virtual std::string source(std::span<const Kernel> kernels,
                             std::span<const std::string> symbols) const = 0;

  /// Builds `artifact.accelerator_code`. Throws AcceleratorFailure.
  virtual std::unique_ptr<Accelerator> load(const Artifact& artifact) const = 0;
};

struct Accelerators {
  std::vector<std::unique_ptr<const AcceleratorBackend>> devices;
  std::string why_none;
};

/// `find` is called once, when `accelerators` first is.
void register_accelerators(Accelerators (*find)());

/// Those that the environment does not hide, with the most promising first.
const Accelerators& accelerators();

/// The first accelerator that `wish` allows: its number in `list_devices`, a part of its name in
/// any case, or "" for any. Throws InvalidInput if there is none.
const AcceleratorBackend& find_accelerator(std::string_view wish);

/// The host's CPU, and then the accelerators.
const std::vector<DeviceInfo>& list_devices();

}  // namespace oj
