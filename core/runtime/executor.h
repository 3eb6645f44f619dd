#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "core/runtime/artifact.h"
#include "core/runtime/device.h"
#include "core/runtime/run_options.h"

namespace oj {

/// Thrown by a run that meets a fact which its program was not compiled for.
struct VariantNeeded {
  std::string site;
  Tensor value;
  std::string origin;  ///< The node that asks.
};

class RunContext;

/// An artifact, linked and ready. It is immutable: what changes during a run is in a RunContext,
/// of which it keeps one for each concurrent caller.
class Executor {
 public:
  Executor(Artifact artifact, std::unique_ptr<Device> device);

  /// For a program without kernels or strings, whose routines are prepared already.
  Executor(Program program, std::vector<Routine> routines);
  ~Executor();

  /// `inputs` are the main block's parameters, already checked against the signature.
  std::vector<Datum> run(std::span<const Datum> inputs, int threads,
                         const RunOptions& options) const;

  const Artifact& artifact() const { return artifact_; }
  const Program& program() const { return artifact_.program; }
  const Device& device() const { return *device_; }
  const Routine& routine(size_t index) const { return routines_[index]; }
  const std::shared_ptr<const StringTable>& strings() const { return strings_; }

  /// Of the latest run that finished.
  int64_t flops() const { return flops_; }
  int64_t workspace_bytes() const { return workspace_bytes_; }

 private:
  std::vector<Datum> run_program(std::span<const Datum> inputs, int threads,
                                 const RunOptions& options) const;
  std::unique_ptr<RunContext> take_context() const;
  void keep_context(std::unique_ptr<RunContext> context) const;

  Artifact artifact_;
  std::unique_ptr<Device> device_;
  std::vector<Routine> routines_;
  std::shared_ptr<const StringTable> strings_;

  // A lone caller finds its context without taking the lock.
  mutable std::atomic<RunContext*> latest_context_ = nullptr;
  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<RunContext>> idle_contexts_;
  mutable std::atomic<int64_t> flops_ = 0;
  mutable std::atomic<int64_t> workspace_bytes_ = 0;
};

}  // namespace oj
