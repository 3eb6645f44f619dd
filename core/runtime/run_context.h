#pragma once

#include <span>
#include <vector>

#include "core/runtime/frame.h"

namespace oj {

/// Steps through a program for one caller at a time.
class RunContext {
 public:
  explicit RunContext(const Executor& executor);

  std::vector<Datum> run(std::span<const Datum> inputs, int threads, const RunOptions& options);

  int64_t flops() const { return flops_; }
  int64_t workspace_bytes() const { return frame_.workspace_bytes(); }

 private:
  using Clock = RunOptions::Clock;

  /// Runs a block whose parameters are in place.
  std::vector<Datum> run_block(BlockId id);
  std::vector<Datum> run_nested(BlockId id);
  void check_sizes(const Segment& segment, ErrorKind kind) const;
  void run_step(const Step& step);
  void profile_step(const Step& step);

  void perform(const Step& step, const KernelStep& call);
  void launch(const KernelStep& call, int64_t work);
  [[noreturn]] void report_fault(const KernelStep& call, int64_t status) const;
  void perform(const Step& step, const CopyStep& copy);
  void perform(const Step& step, const RoutineStep& call);
  void perform(const Step& step, const ReadStep& read);
  void perform(const Step& step, const DemandStep& demand);
  void perform(const Step& step, const IfStep& branch);
  void perform(const Step& step, const LoopStep& loop);

  std::vector<Datum> take_inputs(const Step& step);
  void receive(std::span<const SlotId> slots, std::vector<Datum> values);
  int64_t bytes_touched(const Step& step) const;
  void deliver(std::vector<Datum>& outputs) const;

  const Executor& executor_;
  const Program& program_;
  Frame frame_;
  std::vector<void*> buffers_;
  std::vector<int64_t> parameters_;
  int64_t slice_work_ = 100;  // What the accelerator has been seen to do in a few milliseconds.

  // Of the current run.
  const RunOptions* options_ = nullptr;
  int threads_ = 1;
  int64_t flops_ = 0;
  Cancellation* cancellation_ = nullptr;
  Clock::time_point started_;
};

}  // namespace oj
