#include "core/runtime/run_context.h"

#include <cstring>
#include <optional>

#include "core/runtime/instrumentation.h"
#include "core/runtime/lockstep.h"
#include "core/runtime/stack.h"
#include "core/runtime/string_collector.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// One core does about this many FLOPs in the time it takes to move a byte.
constexpr int64_t kFlopsPerByte = 4;

// About two microseconds: what another thread must be given to repay waking and awaiting it.
constexpr int64_t kWorkPerThread = 400'000;

// As kMaxExtent, which the compiler takes for granted.
constexpr int64_t kSizeLimit = int64_t{1} << 48;

// An accelerator cannot be stopped, so it gets a long kernel in slices of up to about this long.
constexpr auto kSliceTime = std::chrono::milliseconds(20);

void own(Datum& datum) {
  datum.for_each_tensor([](Tensor& tensor) {
    if (tensor.is_borrowed()) tensor = tensor.clone();
  });
}

/// An input as the run sees it. Being borrowed, it is copied if it has to outlive a step.
Datum borrowed(const Datum& input) {
  if (input.kind != Datum::Kind::Tensor) return input;
  const Tensor& tensor = input.tensor;
  Tensor view = Tensor::borrow(tensor.dtype(), tensor.shape(), tensor.data());
  view.set_strings(tensor.strings());
  return view;
}

/// The tensor at `position`, if there is one.
const Tensor* at(std::span<const Tensor> tensors, size_t position) {
  return position < tensors.size() && tensors[position] ? &tensors[position] : nullptr;
}

double seconds(RunOptions::Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

RunContext::RunContext(const Executor& executor)
    : executor_(executor), program_(executor.program()), frame_(executor) {}

std::vector<Datum> RunContext::run(std::span<const Datum> inputs, int threads,
                                   const RunOptions& options) {
  options_ = &options;
  threads_ = threads;
  flops_ = 0;
  Cancellation cancellation("the run", options.stop);
  cancellation_ = &cancellation;
  if (options.profile != nullptr) started_ = Clock::now();
  const BusyCore busy;

  const Block& main = program_.blocks.front();
  for (size_t i = 0; i < main.parameters.size(); ++i) {
    Datum input = borrowed(inputs[i]);
    frame_.adopt(input);
    if (!frame_.receive(main.parameters[i], std::move(input))) {
      invalid_input(
          "input {} must have shape {}, like the inputs whose dims have the same names, but got {}",
          i, bracketed(frame_.shape(main.parameters[i])), inputs[i]);
    }
  }
  if (options.instrumentation != nullptr) start_report(options.instrumentation->is_numbered);
  std::vector<Datum> outputs = run_block(0);
  deliver(outputs);
  frame_.finish();
  return outputs;
}

/// Leaves each output in its destination, or in memory that nothing else refers to.
void RunContext::deliver(std::vector<Datum>& outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    // Only an empty tensor gets this far with a size that was clamped, or that saturated.
    if (const Extents& shape = outputs[i].tensor.shape();
        std::ranges::any_of(shape, [](int64_t size) { return size >= kSizeLimit; })) {
      run_failure("a size of output '{}' overflows", program_.signature.outputs[i].name);
    }
    if (const Tensor* offer = at(options_->offers, i);
        offer && offer->data() == outputs[i].tensor.data())
      continue;
    if (at(options_->destinations, i) == nullptr) {
      outputs[i].for_each_tensor([](Tensor& tensor) {
        if (tensor.storage().use_count() != 1) tensor = tensor.clone();
      });
      continue;
    }
    const Tensor& destination = options_->destinations[i];
    const Tensor& result = outputs[i].tensor;
    if (destination.dtype() != result.dtype() || destination.shape() != result.shape() ||
        result.dtype() == DType::String) {
      invalid_input("the buffer for output '{}' is {}, but the output is {}",
                    program_.signature.outputs[i].name, destination, outputs[i]);
    }
    if (destination.data() != result.data() && result.size() > 0) {
      std::memcpy(destination.data(), result.data(), static_cast<size_t>(result.bytes()));
    }
    outputs[i] = destination;
  }
}

std::vector<Datum> RunContext::run_block(BlockId id) {
  const Block& block = program_.blocks[id];
  for (size_t index = 0; index < block.segments.size(); ++index) {
    const Segment& segment = block.segments[index];
    frame_.evaluate(segment);
    // Until something has been read back, sizes follow from the inputs alone.
    check_sizes(segment, id == 0 && index == 0 ? ErrorKind::InvalidInput : ErrorKind::Run);
    frame_.lay_out(id, index);
    for (const Step& step : segment.steps) {
      cancellation_->check();
      const Instrumentation* const watch = options_->instrumentation;
      if (watch != nullptr) report_step(*watch, Instrumentation::kBefore, program_, segment, step);
      options_->profile != nullptr ? profile_step(step) : run_step(step);
      if (watch != nullptr) report_step(*watch, Instrumentation::kAfter, program_, segment, step);
    }
  }
  std::vector<Datum> results;
  results.reserve(block.results.size());
  for (size_t i = 0; i < block.results.size(); ++i) {
    results.push_back(frame_.value(block.results[i], block.last_use_of_result[i]));
  }
  for (const SlotId slot : block.dying) frame_.release(slot);
  return results;
}

std::vector<Datum> RunContext::run_nested(BlockId id) {
  std::vector<Datum> results = run_block(id);
  for (Datum& result : results) {
    if (result.kind == Datum::Kind::Tensor) own(result);
  }
  return results;
}

void RunContext::check_sizes(const Segment& segment, ErrorKind kind) const {
  for (const SizeCheck& check : segment.checks) {
    if (frame_[check.condition] != 0) continue;
    const auto shown = map_to_vector(check.shown, [&](Register id) { return frame_[id]; });
    const Error error = Error(kind, fill_in(check.message, shown)).about(join(check.origins));
    if (check.is_assumption) throw VariantNeeded{kUnusualSizes, Tensor::scalar(true), error.what()};
    throw Error(error);
  }
}

void RunContext::run_step(const Step& step) {
  for (const SlotId id : step.born) {
    const Slot& slot = program_.slots[id];
    if (slot.home != Slot::Home::Heap) continue;
    const Tensor* destination = at(options_->destinations, slot.output);
    frame_.allocate(id, destination != nullptr ? destination : at(options_->offers, slot.output));
  }
  std::visit([&](const auto& action) { perform(step, action); }, step.action);
  for (const SlotId id : step.dying) {
    if (program_.slots[id].home != Slot::Home::Arena) frame_.release(id);
  }
}

void RunContext::profile_step(const Step& step) {
  const Clock::time_point start = Clock::now();
  run_step(step);
  StepRecord record{.nodes = step.origins,
                    .start_seconds = seconds(start - started_),
                    .seconds = seconds(Clock::now() - start)};
  if (const auto* kernel = std::get_if<KernelStep>(&step.action)) {
    record.name = program_.name_of(*kernel);
    record.flops = frame_[kernel->flops];
    record.bytes = bytes_touched(step);
  } else if (const auto* routine = std::get_if<RoutineStep>(&step.action)) {
    record.name = program_.routines[routine->routine].name;
  } else if (const auto* copy = std::get_if<CopyStep>(&step.action)) {
    record.name = copy->is_upload ? "upload" : "download";
    record.bytes = bytes_touched(step);
  } else {
    return;
  }
  record.result = join(step.outputs, ", ", [&](SlotId id) {
    return to_string(program_.slots[id].dtype) + bracketed(frame_.shape(id));
  });
  options_->profile->push_back(std::move(record));
}

int64_t RunContext::bytes_touched(const Step& step) const {
  int64_t bytes = 0;
  for (const SlotId id : step.inputs)
    bytes = saturating_add(bytes, frame_[program_.slots[id].bytes]);
  return bytes;
}

void RunContext::perform(const Step& step, const KernelStep& call) {
  buffers_.clear();
  parameters_.clear();
  for (const SlotId id : step.inputs) buffers_.push_back(frame_.address(id));
  for (const Register id : call.parameters) parameters_.push_back(frame_[id]);
  flops_ = saturating_add(flops_, frame_[call.flops]);
  // Skip a kernel whose outputs are all empty: its other loops can still be huge.
  const auto is_empty = [&](SlotId id) { return frame_[program_.slots[id].bytes] == 0; };
  if (!step.outputs.empty() && std::ranges::all_of(step.outputs, is_empty)) return;
  const int64_t work =
      frame_[call.flops] / kWorkPerThread + bytes_touched(step) / (kWorkPerThread / kFlopsPerByte);
  if (call.place == Place::Accelerator) return launch(call, work);

  const int threads = static_cast<int>(std::clamp<int64_t>(work, 1, threads_));
  const auto aligned = [&](Register bytes) {
    return round_up(std::min(frame_[bytes], kLargestBlock), kAlignment);
  };
  const int64_t scratch_bytes = aligned(call.scratch_bytes);
  const int64_t all_scratch = saturating_mul(scratch_bytes, threads);
  std::byte* const scratch =
      frame_.scratch(saturating_add(all_scratch, aligned(call.shared_bytes)));
  std::atomic<int64_t> fault = 0;
  const auto run_tasks = [&](int64_t begin, int64_t end, int thread) {
    const KernelArguments arguments{buffers_.data(), parameters_.data(),
                                    scratch + thread * scratch_bytes};
    if (const int64_t status = executor_.device(call.place).run(call.kernel, arguments, begin, end))
      fault = status;
    cancellation_->check_known();
  };
  if (call.parts.empty()) {
    parallel_for(frame_[call.tasks], threads, run_tasks);
  } else {
    buffers_.push_back(scratch + all_scratch);
    const Extents parts = map_to_vector(call.parts, [&](Register id) { return frame_[id]; });
    run_in_lockstep(frame_[call.tasks], frame_[call.steps], parts, threads, run_tasks);
  }
  if (fault != 0) report_fault(call, fault);
}

void RunContext::launch(const KernelStep& call, int64_t work) {
  Queue& queue = frame_.queue();
  const StopConditions& stop = options_->stop;
  const bool is_timed = stop.cancelled != nullptr || stop.deadline != Clock::time_point::max();
  const int64_t tasks = frame_[call.tasks];
  int64_t done = 0;
  while (is_timed || stop.interrupted) {
    const int64_t slice = std::max<int64_t>(tasks / (work / slice_work_ + 1), 1);
    if (slice >= tasks - done) break;
    queue.finish();
    const Clock::time_point start = Clock::now();
    queue.launch(call.kernel, buffers_, parameters_, done, done + slice);
    queue.finish();
    done += slice;
    const Clock::duration time = Clock::now() - start;
    if (time < kSliceTime / 2) slice_work_ = saturating_mul(slice_work_, 2);
    if (time > kSliceTime) slice_work_ = ceil_div(slice_work_, 2);
    cancellation_->check();
  }
  queue.launch(call.kernel, buffers_, parameters_, done, tasks);
  if (const int64_t fault = call.faults.empty() ? 0 : queue.await_fault())
    report_fault(call, fault);
  // The host runs ahead of the device, unless it has to time this step or stop after it.
  if (options_->profile != nullptr || options_->instrumentation != nullptr || is_timed)
    queue.finish();
}

void RunContext::report_fault(const KernelStep& call, int64_t status) const {
  const Fault& fault = call.faults.at(fault_number(status) - 1);
  if (fault.bounds.empty()) throw Error(ErrorKind::Run, fault.message);
  const int64_t index = status >> kFaultBits;
  const char* const beyond = std::abs(index) == kLargestShownIndex ? "a number beyond " : "";
  throw Error(ErrorKind::Run,
              fault.message + format(kIndexBounds, format("{}{}", beyond, index),
                                     frame_[fault.bounds.front()], frame_[fault.bounds.back()]));
}

void RunContext::perform(const Step& step, const CopyStep& copy) {
  void* const source = frame_.address(step.inputs.front());
  void* const target = frame_.address(step.outputs.front());
  copy.is_upload ? frame_.queue().upload(source, target, bytes_touched(step))
                 : frame_.queue().download(source, target, bytes_touched(step));
}

/// The step's inputs. Those that die here are moved, so that a sequence can grow in place.
std::vector<Datum> RunContext::take_inputs(const Step& step) {
  const bool can_take = std::holds_alternative<RoutineStep>(step.action);
  return map_to_vector(step.inputs, [&](SlotId id) {
    return frame_.value(id, can_take && id != kNoSlot && !program_.slots[id].is_tensor &&
                                contains(step.dying, id) &&
                                std::ranges::count(step.inputs, id) == 1);
  });
}

void RunContext::receive(std::span<const SlotId> slots, std::vector<Datum> values) {
  if (values.size() < slots.size()) internal_error("a step gave too few results");
  for (size_t i = 0; i < slots.size(); ++i) {
    if (frame_.receive(slots[i], std::move(values[i]))) continue;
    run_failure("expected {}{}, but got {}", program_.slots[slots[i]].dtype,
                bracketed(frame_.shape(slots[i])), frame_.value(slots[i]));
  }
}

void RunContext::perform(const Step& step, const RoutineStep& call) try {
  std::vector<Datum> inputs = take_inputs(step);
  std::vector<Datum> results = executor_.routine(call.routine)(inputs, {threads_});
  for (Datum& result : results) {
    own(result);
    frame_.adopt(result);
  }
  receive(step.outputs, std::move(results));
} catch (const Error& error) {
  throw error.about(join(step.origins));
}

void RunContext::perform(const Step& step, const ReadStep& read) {
  const Tensor sizes = frame_.value(step.inputs.front()).tensor;
  for (size_t i = 0; i < read.symbols.size(); ++i) {
    // Models use the limits of int64 to mean "to the end"; these mean the same, and can be added.
    frame_[read.symbols[i]] =
        std::clamp(sizes.integer_at(static_cast<int64_t>(i)), -kSizeLimit, kSizeLimit);
  }
}

void RunContext::perform(const Step& step, const DemandStep& demand) {
  const Tensor actual = frame_.value(step.inputs.front()).tensor;
  if (actual != demand.assumed)
    throw VariantNeeded{demand.site, actual.clone(), join(step.origins)};
}

void RunContext::perform(const Step& step, const IfStep& branch) {
  const bool condition = frame_.value(step.inputs.front()).tensor.integer_at(0) != 0;
  receive(step.outputs, run_nested(condition ? branch.then_block : branch.else_block));
}

void RunContext::perform(const Step& step, const LoopStep& loop) {
  std::vector<Datum> state = take_inputs(step);
  const auto number = [&](const Datum& datum, int64_t absent) {
    return datum.kind == Datum::Kind::None ? absent : datum.tensor.integer_at(0);
  };
  const int64_t trips = number(state[0], kInt64Max);
  bool condition = number(state[1], 1) != 0;
  const size_t carried = state.size() - 2;
  std::vector<std::vector<Datum>> scans(step.outputs.size() - carried);
  StringCollector garbage(frame_);

  for (int64_t trip = 0; trip < trips && condition; ++trip) {
    cancellation_->check();
    state[0] = Tensor::scalar(trip);
    state[1] = Tensor::scalar(condition);
    receive(program_.blocks[loop.body].parameters, std::move(state));
    state = run_nested(loop.body);
    condition = number(state[0], 1) != 0;
    for (size_t i = 0; i < scans.size(); ++i) scans[i].push_back(std::move(state[1 + carried + i]));
    state.resize(1 + carried);
    state.emplace(state.begin());
    garbage.collect(state, scans);
  }

  state.erase(state.begin(), state.begin() + 2);
  try {
    for (Datum& result : state) own(result);
    for (size_t i = 0; i < scans.size(); ++i) {
      state.emplace_back(scans[i].empty() ? frame_.empty_stack(step.outputs[carried + i])
                                          : join_tensors(scans[i], 0, /*on_new_axis=*/true));
    }
    receive(step.outputs, std::move(state));
  } catch (const Error& error) {
    throw error.about(join(step.origins));
  }
}

}  // namespace oj
