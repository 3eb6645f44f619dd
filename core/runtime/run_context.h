#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "core/runtime/frame.h"
#include "core/runtime/launcher.h"
#include "core/runtime/selection.h"

namespace oj {

/// Steps through a program for one caller at a time.
class RunContext {
 public:
  explicit RunContext(const Executor& executor);

  std::vector<Datum> run(std::span<const Datum> inputs, int threads, const RunOptions& options);

  int64_t flops() const { return launcher_.flops(); }
  int64_t workspace_bytes() const { return frame_.workspace_bytes(); }

 private:
  using Clock = RunOptions::Clock;

  /// Runs a block whose parameters are in place.
  std::vector<Datum> run_block(BlockId id);
  std::vector<Datum> run_nested(BlockId id);
  void enter(BlockId block, size_t segment);
  void size_growing_slots(const Segment& segment);
  void check_size(const SizeCheck& check, ErrorKind kind) const;
  /// Runs those that are `selected`, or all if that is null.
  void run_steps(const Segment& segment, const std::vector<bool>* selected);
  /// Whether a step can start before the downloads so far have arrived.
  bool leaves_host_free(const Step& step) const;
  void synchronize();
  void allocate_born(const Step& step);
  void run_step(const Step& step);
  void profile_step(const Step& step);
  void release_dying(const Step& step);

  void perform(const Step& step, const KernelStep& call);
  void perform(const Step& step, const CopyStep& copy);
  void perform(const Step& step, const GrowStep& grow);
  void perform(const Step& step, const RoutineStep& call);
  void perform(const Step& step, const ReadStep& read);
  void perform(const Step& step, const DemandStep& demand);
  void perform(const Step& step, const IfStep& branch);
  void perform(const Step& step, const LoopStep& loop);

  /// Where a tied output goes, in place of the host's memory.
  Tensor state_on(const DeviceMemory& memory, SlotId id);

  std::vector<Datum> take_inputs(const Step& step);
  void receive(std::span<const SlotId> slots, std::vector<Datum> values);

  /// The memory that a kernel may write an output to straight away; null if there is none.
  const Tensor* destination(int32_t output) const;
  bool is_input(const Tensor& tensor) const;
  void deliver(size_t position, Datum& output);

  const Executor& executor_;
  const Program& program_;
  Frame frame_;
  Launcher launcher_;
  std::map<SlotId, std::array<Tensor, 2>> states_;  // Of the latest two runs.
  bool uses_device_;
  bool awaits_download_ = false;
  std::vector<const Step*> wave_;  // Its steps so far.
  Selection selection_;            // Of the latest run. It is empty for all the outputs.

  // Of the current run.
  std::span<const Datum> inputs_;
  const RunOptions* options_ = nullptr;
  int threads_ = 1;
  Cancellation* cancellation_ = nullptr;
  Clock::time_point started_;
};

}  // namespace oj
