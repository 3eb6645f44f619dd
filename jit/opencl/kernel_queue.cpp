#include "jit/opencl/kernel_queue.h"

#include <array>
#include <bit>
#include <chrono>

#include "jit/opencl/queue.h"

namespace oj::opencl {
namespace {

// This leaves room for counters that run a little past their loops' ends.
constexpr int64_t kLargestNarrowIndex = 1 << 30;

// Tasks that need more scratch memory than this in all are launched in parts.
constexpr int64_t kMostScratchBytes = 64 << 20;

/// A device cannot be stopped. So the host gives it only as much work as it has been seen to do in
/// a short time, and then waits. Work is in the units of a Dispatch.
class Pace {
 public:
  /// Without a deadline only Ctrl-C is at stake, and waits should be rare.
  double budget(bool has_deadline) const {
    constexpr double kLongSeconds = 0.25;
    constexpr double kLeastLongBudget = 10'000;
    return has_deadline ? rate_ * kShortSeconds : std::max(rate_ * kLongSeconds, kLeastLongBudget);
  }

  double pending() const { return pending_; }

  void add(double work) {
    if (pending_ == 0) start_ = Clock::now();
    pending_ += work;
  }

  /// A short batch is mostly latency, so it can only raise the rate.
  void note_finish() {
    const double seconds = std::chrono::duration<double>(Clock::now() - start_).count();
    const double least = seconds > kShortSeconds ? rate_ / 4 : rate_;
    if (pending_ > 0) rate_ = std::clamp(pending_ / seconds, least, rate_ * 8);
    pending_ = 0;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr double kShortSeconds = 0.02;

  double rate_ = 5000;  // For each second.
  double pending_ = 0;
  Clock::time_point start_;
};

class KernelQueue : public CopyQueue {
 public:
  explicit KernelQueue(const BuiltProgram& program)
      : CopyQueue(program.context()), program_(program), fault_(context().allocate(sizeof words_)) {
    copy({{reinterpret_cast<std::byte*>(words_.data())}, {.buffer = fault_.get()}, sizeof words_});
  }

  /// A kernel with steps is cut between those, and any other between its tasks.
  int64_t launch(const Dispatch& call) override {
    constexpr double kWorkOfLaunch = 2;
    const bool cuts_steps = call.steps > 1;
    const int64_t units = cuts_steps ? call.steps : call.tasks;
    const double work_of_unit =
        (static_cast<double>(call.work + call.steps) + kWorkOfLaunch) / static_cast<double>(units);
    for (int64_t done = 0; done < units && call.tasks > 0;) {
      const auto left = static_cast<double>(units - done);
      if (pace_.pending() > 0 &&
          pace_.pending() + left * work_of_unit > pace_.budget(call.has_deadline)) {
        finish();
        call.cancellation->check();
      }
      const double slice = std::clamp(pace_.budget(call.has_deadline) / work_of_unit, 1.0, left);
      const Span part{done, done + static_cast<int64_t>(slice)};
      pace_.add(slice * work_of_unit);
      cuts_steps ? enqueue(call, {0, call.tasks}, part) : enqueue(call, part, {0, call.steps});
      done = part.end;
    }
    return 0;
  }

  void finish() override {
    if (is_idle()) return;
    if (std::exchange(may_have_faulted_, false))
      copy(
          {{.buffer = fault_.get()}, {reinterpret_cast<std::byte*>(words_.data())}, sizeof words_});
    CopyQueue::finish();
    pace_.note_finish();
    if (context().is_lost()) throw DeviceFailure("OpenCL's context was lost");
  }

  LateFault late_fault() const override {
    return {std::ranges::max(std::bit_cast<std::array<int32_t, 2>>(words_[0])), words_[1]};
  }

  int64_t bytes_held() const override { return CopyQueue::bytes_held() + scratch_bytes_; }

 private:
  struct Span {
    int64_t begin;
    int64_t end;
  };

  /// A kernel object holds its arguments, so each queue has its own.
  Handle kernel_for(const Dispatch& call) {
    const std::pair key(call.kernel, call.largest_index > kLargestNarrowIndex);
    if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second.get();
    return kernels_.emplace(key, program_.open_kernel(key.first, key.second)).first->second.get();
  }

  /// Returns how many of `tasks` it has room for.
  int64_t reserve_scratch(int64_t bytes_of_task, int64_t tasks) {
    if (bytes_of_task == 0) return tasks;
    tasks = std::clamp<int64_t>(kMostScratchBytes / bytes_of_task, 1, tasks);
    if (tasks * bytes_of_task > scratch_bytes_) {
      scratch_ = context().allocate(tasks * bytes_of_task);
      scratch_bytes_ = tasks * bytes_of_task;
    }
    return tasks;
  }

  void enqueue(const Dispatch& call, Span tasks, Span steps) {
    const Api& api = context().api();
    Handle queue = for_command();
    Handle kernel = kernel_for(call);
    const int64_t most = reserve_scratch(call.scratch_bytes, tasks.end - tasks.begin);
    for (int64_t first = tasks.begin; first < tasks.end; first += most) {
      if (call.ticket != 0) turn_ = 1 - turn_;
      uint32_t position = 0;
      const auto pass = [&]<class T>(const T& argument) {
        check(
            api.clSetKernelArg(kernel, position++, sizeof(T), static_cast<const void*>(&argument)),
            "pass an argument");
      };
      for (const Address& address : call.buffers) {
        pass(buffer_behind(address));
        pass(address.offset);
      }
      for (const int64_t parameter : call.parameters) pass(parameter);
      pass(std::array<int64_t, 4>{first, steps.begin, steps.end, int64_t{call.ticket} * 2 + turn_});
      pass(buffer_behind({.buffer = fault_.get()}));
      pass(buffer_behind({.buffer = (scratch_ ? scratch_ : fault_).get()}));
      const size_t group = call.grain;
      const size_t items = saturating_mul(std::min(most, tasks.end - first), call.grain);
      context().check_command(api.clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group,
                                                         0, nullptr, nullptr),
                              "start a kernel");
    }
    may_have_faulted_ |= call.ticket != 0;
  }

  const BuiltProgram& program_;
  std::array<int64_t, 2> words_{};  // As `report` in the kernels' prelude writes them.
  std::shared_ptr<const DeviceBuffer> fault_;
  int turn_ = 0;
  bool may_have_faulted_ = false;
  std::shared_ptr<const DeviceBuffer> scratch_;
  int64_t scratch_bytes_ = 0;
  std::map<std::pair<size_t, bool>, Owned> kernels_;  // By number, and whether indices are wide.
  Pace pace_;
};

}  // namespace

std::unique_ptr<Queue> open_kernel_queue(const BuiltProgram& program) {
  return std::make_unique<KernelQueue>(program);
}

}  // namespace oj::opencl
