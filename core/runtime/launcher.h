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

  /// Waits for the device, and throws the fault that it has met, if any.
  void synchronize();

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

  /// A launch that may yet fault on a device. The bounds of its faults may have changed by then.
  struct Ticket {
    const KernelLaunch* launch;
    size_t first_bound;
  };

  int32_t issue_ticket(const KernelLaunch& launch);

  /// Returns false if the step has nothing to do.
  bool gather(const Step& step, Arguments& arguments);
  Dispatch dispatch(const KernelStep& call, const Arguments& arguments) const;
  [[noreturn]] void report_fault(int32_t ticket, int64_t status) const;

  Frame& frame_;
  std::vector<Arguments> arguments_{1};
  std::vector<Dispatch> dispatches_;
  std::vector<int64_t> statuses_;
  std::vector<Ticket> tickets_;  // Numbered from 1.
  std::vector<int64_t> bounds_;  // Two for each of their faults.

  // Of the current run.
  int threads_ = 1;
  int64_t flops_ = 0;
  Cancellation* cancellation_ = nullptr;
  bool has_deadline_ = false;
  bool waits_for_each_ = false;
};

}  // namespace oj
