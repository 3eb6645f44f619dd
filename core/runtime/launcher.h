#pragma once

#include <span>
#include <vector>

#include "core/runtime/frame.h"
#include "core/runtime/run_options.h"

namespace oj {

/// Runs the kernel steps of one run context: it picks each step's plan for the run's sizes, gathers
/// its arguments, and turns its faults into errors.
class Launcher {
 public:
  explicit Launcher(Frame& frame) : frame_(frame) {}

  /// Starts a run. Its options and its cancellation outlive it.
  void start(int threads, const RunOptions& options, Cancellation& cancellation);

  void run(const Step& step);

  /// Runs steps of one wave side by side.
  void run_together(std::span<const Step* const> steps);

  /// Null if the step has none for this run's sizes.
  const KernelLaunch* choose_launch(const KernelStep& call) const;

  /// Of this run's steps so far.
  int64_t flops() const { return flops_; }

 private:
  /// What a Dispatch refers to.
  struct Arguments {
    const KernelLaunch* launch = nullptr;
    std::vector<Address> buffers;
    std::vector<int64_t> parameters;
    std::vector<int64_t> parts;
  };

  /// Returns false if the step has nothing to do.
  bool gather(const Step& step, Arguments& arguments);
  Dispatch dispatch(const KernelStep& call, const Arguments& arguments) const;
  [[noreturn]] void report_fault(const KernelLaunch& launch, int64_t status) const;

  Frame& frame_;
  std::vector<Arguments> arguments_{1};
  std::vector<Dispatch> dispatches_;
  std::vector<int64_t> statuses_;

  // Of the current run.
  int threads_ = 1;
  int64_t flops_ = 0;
  Cancellation* cancellation_ = nullptr;
  bool can_be_stopped_ = false;
  bool waits_for_each_ = false;
};

}  // namespace oj
