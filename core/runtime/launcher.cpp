#include "core/runtime/launcher.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/runtime/kernel_abi.h"

namespace oj {
namespace {

// One core does about this many FLOPs in the time it takes to move a byte.
constexpr int64_t kFlopsPerByte = 4;

// About two microseconds: what another thread must be given to repay waking and awaiting it.
constexpr int64_t kWorkPerThread = 400'000;

// A long loop on a device is checked for faults after this many launches that can have one.
constexpr size_t kMostTickets = 4096;

}  // namespace

void Launcher::start(int threads, const RunOptions& options, Cancellation& cancellation) {
  const StopConditions& stop = options.stop;
  has_deadline_ =
      stop.cancelled != nullptr || stop.deadline != RunOptions::Clock::time_point::max();
  threads_ = threads;
  flops_ = 0;
  cancellation_ = &cancellation;
  // The host runs ahead of a device, unless it has to time each step.
  waits_for_each_ = options.profile != nullptr || options.instrumentation != nullptr;
}

const KernelLaunch* Launcher::choose_launch(const KernelStep& call) const {
  const auto launch = std::ranges::find_if(
      call.launches, [&](const KernelLaunch& each) { return frame_[each.condition] != 0; });
  return launch == call.launches.end() ? nullptr : &*launch;
}

bool Launcher::gather(const Step& step, Arguments& arguments) {
  const auto& call = std::get<KernelStep>(step.action);
  flops_ = saturating_add(flops_, frame_[call.flops]);
  const KernelLaunch* const launch = arguments.launch = choose_launch(call);
  // Skip a kernel whose outputs are all empty: its other loops can still be huge.
  if (launch == nullptr || (!step.outputs.empty() && frame_.bytes_in(step.outputs) == 0))
    return false;
  arguments.buffers.clear();
  arguments.parameters.clear();
  arguments.parts.clear();
  for (const SlotId id : launch->buffers) arguments.buffers.push_back(frame_.address(id));
  for (const Register id : launch->parameters) arguments.parameters.push_back(frame_[id]);
  for (const Register id : launch->parts) arguments.parts.push_back(frame_[id]);
  return true;
}

Dispatch Launcher::dispatch(const KernelStep& call, const Arguments& arguments) const {
  const KernelLaunch& launch = *arguments.launch;
  return {
      .kernel = launch.kernel,
      .buffers = arguments.buffers,
      .parameters = arguments.parameters,
      .tasks = frame_[launch.tasks],
      .grain = frame_[launch.grain],
      .scratch_bytes = frame_[launch.scratch_bytes],
      .work = frame_[call.flops] / kWorkPerThread +
              frame_.bytes_in(launch.buffers) / (kWorkPerThread / kFlopsPerByte),
      .threads = threads_,
      .cancellation = cancellation_,
      .has_deadline = has_deadline_,
      .largest_index = frame_[launch.largest_index],
      .steps = frame_[launch.steps],
      .parts = arguments.parts,
      .shared_bytes = frame_[launch.shared_bytes],
  };
}

void Launcher::run(const Step& step) {
  Arguments& arguments = arguments_.front();
  if (!gather(step, arguments)) return;
  const auto& call = std::get<KernelStep>(step.action);
  Queue& queue = frame_.queue(call.backend);
  Dispatch work = dispatch(call, arguments);
  if (call.backend != 0 && !arguments.launch->faults.empty())
    work.ticket = issue_ticket(*arguments.launch);
  if (const int64_t status = queue.launch(work))
    report_fault(issue_ticket(*arguments.launch), status);
  if (waits_for_each_ || tickets_.size() >= kMostTickets) synchronize();
}

void Launcher::synchronize() {
  if (const LateFault fault = frame_.wait(); fault.ticket != 0)
    report_fault(fault.ticket, fault.status);
  tickets_.clear();
  bounds_.clear();
}

int32_t Launcher::issue_ticket(const KernelLaunch& launch) {
  tickets_.push_back({&launch, bounds_.size()});
  for (const Fault& fault : launch.faults) {
    bounds_.push_back(fault.bounds.empty() ? 0 : frame_[fault.bounds.front()]);
    bounds_.push_back(fault.bounds.empty() ? 0 : frame_[fault.bounds.back()]);
  }
  return static_cast<int32_t>(tickets_.size());
}

void Launcher::run_together(std::span<const Step* const> steps) {
  if (arguments_.size() < steps.size()) arguments_.resize(steps.size());
  dispatches_.clear();
  for (const Step* step : steps) {
    Arguments& arguments = arguments_[dispatches_.size()];
    if (gather(*step, arguments))
      dispatches_.push_back(dispatch(std::get<KernelStep>(step->action), arguments));
  }
  statuses_.assign(dispatches_.size(), 0);
  frame_.queue(0).launch_together(dispatches_, statuses_);
  for (size_t i = 0; i < statuses_.size(); ++i) {
    if (statuses_[i] != 0) report_fault(issue_ticket(*arguments_[i].launch), statuses_[i]);
  }
}

void Launcher::report_fault(int32_t ticket, int64_t status) const {
  const auto& [launch, first_bound] = tickets_.at(ticket - 1);
  const size_t number = fault_number(status) - 1;
  const Fault& fault = launch->faults.at(number);
  const int64_t* const bounds = &bounds_[first_bound + 2 * number];
  if (fault.bounds.empty()) throw Error(ErrorKind::Run, fault.message);
  const int64_t index = status >> kFaultBits;
  const char* const beyond = std::abs(index) == kLargestShownIndex ? "a number beyond " : "";
  throw Error(ErrorKind::Run, fault.message + format(kIndexBounds, format("{}{}", beyond, index),
                                                     bounds[0], bounds[1]));
}

}  // namespace oj
