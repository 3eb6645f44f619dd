#include "core/runtime/run_context.h"

#include <optional>

#include "core/os/pages.h"
#include "core/runtime/custom_calls.h"
#include "core/runtime/growing_slots.h"
#include "core/runtime/instrumentation.h"
#include "core/runtime/stack.h"
#include "core/runtime/string_collector.h"
#include "core/runtime/thread_pool.h"
#include "core/runtime/transfers.h"

namespace oj {
namespace {

// The arena looks no further ahead than this, however much room a KV cache has.
constexpr double kMostGrowth = 2;

// As kMaxExtent, which the compiler takes for granted.
constexpr int64_t kSizeLimit = int64_t{1} << 48;

/// A tensor that can grow is a model's result on its way out, and its memory outlasts the run.
void own(Datum& datum) {
  datum.for_each_tensor([](Tensor& tensor) {
    if (tensor.is_borrowed() && tensor.is_plain()) tensor = tensor.clone();
  });
}

/// An input as the run sees it. Being borrowed, it is copied if it has to outlive a step.
Datum borrowed(const Datum& input) {
  if (input.kind != Datum::Kind::Tensor || !input.tensor.is_plain()) return input;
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
    : executor_(executor),
      program_(executor.program()),
      frame_(executor),
      launcher_(frame_),
      uses_device_(program_.uses_accelerator()) {}

std::vector<Datum> RunContext::run(std::span<const Datum> inputs, int threads,
                                   const RunOptions& options) {
  inputs_ = inputs;
  options_ = &options;
  threads_ = threads;
  Cancellation cancellation("the run", options.stop);
  cancellation_ = &cancellation;
  launcher_.start(threads, options, cancellation);
  if (options.strings != nullptr) frame_.resume_strings(*options.strings);
  if (options.profile != nullptr) started_ = Clock::now();
  const BusyCore busy;

  // This may be a second attempt, with another variant or a fresh workspace.
  if (options.undo != nullptr) options.undo->roll_back();
  if (options.calls != nullptr)
    options.calls->begin_attempt(program_.has_demands || program_.has_assumptions);
  if (options.wanted != selection_.wanted) {
    selection_ =
        options.wanted.empty() ? Selection() : select_for_outputs(program_, options.wanted);
    frame_.forget_layout(0);
  }
  frame_.expect_growth(1);
  if (program_.last_positions)
    frame_[*program_.last_positions] = std::clamp<int64_t>(options.last_positions, 1, kSizeLimit);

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
  // This finds a device's faults, and the next run may take a state's tensors to another queue.
  if (uses_device_) synchronize();
  // An input that is passed on as an output may be the destination of another.
  for (size_t i = 0; !options.destinations.empty() && i < outputs.size(); ++i) {
    if (outputs[i].tensor.is_borrowed() && is_input(outputs[i].tensor)) own(outputs[i]);
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    deliver(i, outputs[i]);
    bytes += outputs[i].tensor.bytes();
  }
  expect_churn(bytes);
  if (options.strings != nullptr) *options.strings = frame_.strings();
  frame_.finish();
  return outputs;
}

const Tensor* RunContext::destination(int32_t output) const {
  const Tensor* tensor = at(options_->destinations, output);
  return tensor == nullptr || is_input(*tensor) ? nullptr : tensor;
}

bool RunContext::is_input(const Tensor& tensor) const {
  return std::ranges::any_of(
      inputs_, [&](const Datum& input) { return input.tensor.data() == tensor.data(); });
}

/// Leaves an output in its destination, or in memory that nothing else refers to.
void RunContext::deliver(size_t position, Datum& output) {
  const std::string& name = program_.signature.outputs[position].name;
  Tensor& result = output.tensor;
  // Only an empty tensor gets this far with a size that was clamped, or that saturated.
  if (std::ranges::any_of(result.shape(), [](int64_t size) { return size >= kSizeLimit; }))
    run_failure("a size of output '{}' overflows", name);
  if (const Tensor* target = at(options_->destinations, position)) {
    if (target->dtype() != result.dtype() || target->shape() != result.shape() ||
        result.dtype() == DType::String) {
      invalid_input("the buffer for output '{}' is {}, but the output is {}", name, *target,
                    output);
    }
    if (target->data() != result.data()) frame_.copy(transfer_of(result, *target));
    output = *target;
    return;
  }
  if (!result.is_plain() && options_->is_tied(position)) return;
  if (result.device_buffer() != nullptr) {
    Tensor downloaded = Tensor::uninitialized(result.dtype(), result.shape());
    frame_.copy(transfer_of(result, downloaded));
    result = std::move(downloaded);
  }
  // A Growing slot that is not tied has no spare capacity.
  if (result.can_grow()) result = result.at_capacity();
  output.for_each_tensor([](Tensor& tensor) {
    if (tensor.storage().use_count() != 1) tensor = tensor.clone();
  });
}

void RunContext::enter(BlockId block, size_t index) {
  const Segment& segment = program_.blocks[block].segments[index];
  const bool is_partial = block == 0 && !selection_.wanted.empty();
  frame_.evaluate(segment);
  // Until something has been read back, sizes follow from the inputs alone.
  const ErrorKind kind = block == 0 && index == 0 ? ErrorKind::InvalidInput : ErrorKind::Run;
  for (size_t i = 0; i < segment.checks.size(); ++i) {
    if (!is_partial || selection_.checks[index][i]) check_size(segment.checks[i], kind);
  }
  if (!segment.growing.empty()) size_growing_slots(segment);
  frame_.lay_out(block, index, is_partial ? &selection_.steps[index] : nullptr);
}

void RunContext::size_growing_slots(const Segment& segment) {
  for (const SlotId id : segment.growing) {
    const Growth& growth = program_.slots[id].growth.value();
    const GrowingSlot slot(executor_, frame_, *options_, id);
    const int64_t capacity = slot.capacity();
    const int64_t length = frame_[program_.slots[id].shape[growth.axis]];
    frame_[growth.capacity] = capacity;
    frame_[growth.end] = slot.end();
    if (length > 0)
      frame_.expect_growth(
          std::min(static_cast<double>(capacity) / static_cast<double>(length), kMostGrowth));
  }
  frame_.evaluate(segment);
}

bool RunContext::leaves_host_free(const Step& step) const {
  const auto* call = std::get_if<KernelStep>(&step.action);
  return call != nullptr ? program_.backends[call->backend].is_accelerator
                         : std::holds_alternative<CopyStep>(step.action);
}

void RunContext::synchronize() {
  launcher_.synchronize();
  awaits_download_ = false;
}

void RunContext::run_steps(const Segment& segment, const std::vector<bool>* selected) {
  const std::vector<Step>& steps = segment.steps;
  const Instrumentation* const watch = options_->instrumentation;
  const bool runs_waves = watch == nullptr && options_->profile == nullptr;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const bool is_selected = selected == nullptr || (*selected)[i];
    if (awaits_download_ && is_selected && !leaves_host_free(step)) synchronize();
    const bool wave_goes_on = runs_waves && i + 1 < steps.size() && steps[i + 1].joins_previous;
    if (is_selected && (wave_goes_on || !wave_.empty())) {
      allocate_born(step);
      wave_.push_back(&step);
    } else if (is_selected) {
      cancellation_->check();
      if (watch != nullptr) report_step(*watch, Instrumentation::kBefore, program_, segment, step);
      options_->profile != nullptr ? profile_step(step) : run_step(step);
      if (watch != nullptr) report_step(*watch, Instrumentation::kAfter, program_, segment, step);
    }
    if (!wave_goes_on && !wave_.empty()) {
      cancellation_->check();
      launcher_.run_together(wave_);
      wave_.clear();
    }
    release_dying(step);
  }
}

std::vector<Datum> RunContext::run_block(BlockId id) {
  const Block& block = program_.blocks[id];
  const bool is_partial = id == 0 && !selection_.wanted.empty();
  for (size_t index = 0; index < block.segments.size(); ++index) {
    const Segment& segment = block.segments[index];
    enter(id, index);
    run_steps(segment, is_partial ? &selection_.steps[index] : nullptr);
  }
  if (awaits_download_) synchronize();
  std::vector<Datum> results;
  results.reserve(block.results.size());
  for (size_t i = 0; i < block.results.size(); ++i) {
    const bool is_wanted = !is_partial || selection_.wanted[i];
    results.push_back(
        frame_.value(is_wanted ? block.results[i] : kNoSlot, block.last_use_of_result[i]));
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

void RunContext::check_size(const SizeCheck& check, ErrorKind kind) const {
  if (frame_[check.condition] != 0) return;
  const auto shown = map_to_vector(check.shown, [&](Register id) { return frame_[id]; });
  const Error error =
      Error(kind, fill_in(check.message, shown)).about(program_.describe(check.origins));
  if (check.is_assumption) throw VariantNeeded{kUnusualSizes, Tensor::scalar(true), error.what()};
  throw Error(error);
}

void RunContext::allocate_born(const Step& step) {
  for (const SlotId id : step.born) {
    const Slot& slot = program_.slots[id];
    if (slot.home == Slot::Home::Heap) frame_.allocate(id, destination(slot.output));
  }
}

void RunContext::run_step(const Step& step) {
  allocate_born(step);
  std::visit([&](const auto& action) { perform(step, action); }, step.action);
}

void RunContext::release_dying(const Step& step) {
  for (const SlotId id : step.dying) {
    if (program_.slots[id].home != Slot::Home::Arena) frame_.release(id);
  }
}

void RunContext::profile_step(const Step& step) {
  const bool is_growth = std::holds_alternative<GrowStep>(step.action);
  const Address past = is_growth ? frame_.address(step.inputs.front()) : Address();
  const Clock::time_point start = Clock::now();
  run_step(step);
  StepRecord record{.start_seconds = seconds(start - started_),
                    .seconds = seconds(Clock::now() - start)};
  if (const auto* call = std::get_if<KernelStep>(&step.action)) {
    const KernelLaunch* launch = launcher_.choose_launch(*call);
    if (launch == nullptr) return;
    record.name = program_.name_of(call->backend, launch->kernel);
    record.flops = frame_[call->flops];
    record.bytes = frame_.bytes_in(launch->buffers);
    record.plan = program_.backends[call->backend].kernels[launch->kernel].plan;
    // Threads in lockstep also share the parts of each task.
    int64_t parts = 1;
    for (const Register count : launch->parts) parts = std::max(parts, frame_[count]);
    record.tasks = saturating_mul(frame_[launch->tasks], parts);
  } else if (const auto* routine = std::get_if<RoutineStep>(&step.action)) {
    record.name = program_.routines[routine->routine].name;
  } else if (std::holds_alternative<CopyStep>(step.action)) {
    const bool leaves_host = frame_.address(step.inputs.front()).buffer == nullptr;
    const bool reaches_host = frame_.address(step.outputs.front()).buffer == nullptr;
    record.name = leaves_host ? "upload" : reaches_host ? "download" : "keep";
    record.bytes = frame_.bytes_in(step.inputs);
  } else if (is_growth) {
    const bool is_in_place = frame_.address(step.outputs.front()) == past;
    record.name = "grow";
    record.plan = is_in_place ? "in place" : "copy of the past";
    record.bytes = is_in_place ? 0 : frame_.bytes_in(step.inputs);
  } else {
    return;
  }
  record.nodes =
      map_to_vector(step.origins, [&](NodeId id) { return to_string(program_.nodes[id]); });
  record.result = join(step.outputs, ", ", [&](SlotId id) {
    return to_string(program_.slots[id].dtype) + bracketed(frame_.shape(id));
  });
  options_->profile->push_back(std::move(record));
}

void RunContext::perform(const Step& step, const KernelStep&) { launcher_.run(step); }

/// Such tensors are used again, since a device takes long to allocate.
Tensor RunContext::state_on(const DeviceMemory& memory, SlotId id) {
  std::array<Tensor, 2>& pair = states_[id];
  const Extents shape = frame_.shape(id);
  std::swap(pair[0], pair[1]);
  if (!pair[0].has_own_buffer() || pair[0].shape() != shape)
    pair[0] = allocate_in(&memory, program_.slots[id].dtype, shape);
  return pair[0];
}

void RunContext::perform(const Step& step, const CopyStep&) {
  const SlotId target = step.outputs.front();
  if (program_.slots[target].only_crosses && options_->is_tied(program_.slots[target].output))
    frame_.hold(target, state_on(frame_.address(step.inputs.front()).buffer->memory(), target));
  const Transfer transfer{frame_.address(step.inputs.front()), frame_.address(step.outputs.front()),
                          frame_.bytes_in(step.inputs)};
  frame_.start_copy(transfer);
  awaits_download_ |= transfer.is_download();
  if (options_->profile != nullptr) synchronize();
}

void RunContext::perform(const Step& step, const GrowStep&) {
  const SlotId id = step.outputs.front();
  GrowingSlot(executor_, frame_, *options_, id)
      .start(destination(program_.slots[id].output), threads_);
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
  std::vector<Datum> results = executor_.routine(call.routine)(inputs, {threads_, options_->calls});
  for (Datum& result : results) {
    own(result);
    frame_.adopt(result);
  }
  receive(step.outputs, std::move(results));
} catch (const Error& error) {
  throw error.about(program_.describe(step.origins));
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
    throw VariantNeeded{demand.site, actual.clone(), program_.describe(step.origins)};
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
    throw error.about(program_.describe(step.origins));
  }
}

}  // namespace oj
