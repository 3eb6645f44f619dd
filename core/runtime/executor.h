#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "core/os/fork.h"
#include "core/runtime/accelerator.h"
#include "core/runtime/artifact.h"
#include "core/runtime/device.h"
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

/// What runs the kernels of each place. One that has none may be null.
struct Devices {
  std::unique_ptr<Device> cpu;
  std::unique_ptr<Device> interpreter;
  std::unique_ptr<Accelerator> accelerator;
};

class RunContext;

/// An artifact, linked and ready. It is immutable: what changes during a run is in a RunContext,
/// of which it keeps one for each concurrent caller.
class Executor {
 public:
  Executor(Artifact artifact, Devices devices, const Limits& limits = {});
  Executor(Artifact artifact, std::unique_ptr<Device> cpu)
      : Executor(std::move(artifact), Devices{std::move(cpu)}) {}

  /// For a program without kernels or strings, whose routines are prepared already.
  Executor(Program program, std::vector<Routine> routines);
  ~Executor();

  /// `inputs` are the model's and then its fed initialisers, and no more; they have been checked.
  std::vector<Datum> run(std::span<const Datum> inputs, int threads,
                         const RunOptions& options) const;

  /// Frees the workspaces that no run is using, and returns their size.
  int64_t trim() const;

  const Artifact& artifact() const { return artifact_; }
  const Program& program() const { return artifact_.program; }
  const Device& device(Place place) const {
    return *(place == Place::Cpu ? devices_.cpu : devices_.interpreter);
  }
  const Accelerator& accelerator() const { return *devices_.accelerator; }

  /// Where the constant in a Weights slot is, in the memory that the slot names.
  void* weight(SlotId id) const;
  const Routine& routine(size_t index) const { return routines_[index]; }
  const std::shared_ptr<const StringTable>& strings() const { return strings_; }

  /// Of the latest run that finished.
  int64_t flops() const { return flops_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

 private:
  std::vector<Datum> run_program(std::span<const Datum> inputs, int threads,
                                 const RunOptions& options) const;
  std::unique_ptr<RunContext> take_context() const;  ///< Null if none is idle.
  void keep_context(std::unique_ptr<RunContext> context) const;

  Artifact artifact_;
  Devices devices_;
  Limits limits_;
  std::map<SlotId, DeviceMemory> uploaded_weights_;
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
