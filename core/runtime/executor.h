#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/os/fork.h"
#include "core/runtime/artifact.h"
#include "core/runtime/executable.h"
#include "core/runtime/limits.h"
#include "core/runtime/run_options.h"

namespace oj {

/// Thrown by a run that meets a fact which its program was not compiled for.
struct VariantNeeded {
  std::string site;
  Tensor value;
  std::string origin;  ///< The node that asks, and for unusual sizes what is unusual.
};

/// The site of the fact that a run's sizes break one of the program's assumptions about them.
inline constexpr const char* kUnusualSizes = "unusual sizes";

class RunContext;

/// An artifact, linked and ready. It is immutable: what changes during a run is in a RunContext,
/// of which it keeps one for each concurrent caller.
class Executor {
 public:
  /// The code of each back end that has kernels must be loaded.
  explicit Executor(Artifact artifact, std::span<const CustomOperator> custom = {},
                    const RunLimits& limits = {});
  ~Executor();

  /// `inputs` are the model's and then its fed initialisers, and no more; they have been checked.
  std::vector<Datum> run(std::span<const Datum> inputs, int threads,
                         const RunOptions& options) const;

  /// Frees the workspaces that no run is using, and returns their size.
  int64_t trim() const;

  const Artifact& artifact() const { return artifact_; }
  const Program& program() const { return artifact_.program; }
  const Executable& executable(BackendId backend) const { return *artifact_.code[backend].loaded; }

  /// Null for the host's.
  const DeviceMemory* memory(BackendId backend) const {
    return backend == kHostMemory ? nullptr : executable(backend).memory();
  }

  /// The back end whose kernels work in a device's memory, if any do.
  std::optional<BackendId> backend_in(const DeviceMemory* device) const;

  /// The constant in a Weights slot, in the memory that the slot names.
  Tensor weight(SlotId id) const;
  const Routine& routine(size_t index) const { return routines_[index]; }
  const std::shared_ptr<const StringTable>& strings() const { return strings_; }

  /// Of the latest run that finished.
  int64_t flops() const { return flops_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

 private:
  std::unique_ptr<RunContext> take_context() const;  ///< Null if none is idle.
  void keep_context(std::unique_ptr<RunContext> context) const;

  Artifact artifact_;
  RunLimits limits_;
  std::map<SlotId, Tensor> uploaded_weights_;
  std::vector<Routine> routines_;
  std::shared_ptr<const StringTable> strings_;

  // A lone caller finds its context without taking the lock.
  mutable std::atomic<RunContext*> latest_context_ = nullptr;
  mutable ForkSafeMutex mutex_;
  mutable std::vector<std::unique_ptr<RunContext>> idle_contexts_;
  mutable std::atomic<int64_t> kept_bytes_ = 0;
  mutable std::atomic<int64_t> flops_ = 0;
  mutable std::atomic<int64_t> workspace_bytes_ = 0;
};

}  // namespace oj
