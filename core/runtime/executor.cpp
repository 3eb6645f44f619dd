#include "core/runtime/executor.h"

#include "core/runtime/appends.h"
#include "core/runtime/float_mode.h"
#include "core/runtime/run_context.h"
#include "core/runtime/thread_pool.h"

namespace oj {

Executor::Executor(Artifact artifact, Devices devices)
    : artifact_(std::move(artifact)), devices_(std::move(devices)) {
  for (SlotId id = 0; devices_.accelerator && id < program().slots.size(); ++id) {
    const Slot& slot = program().slots[id];
    if (slot.home != Slot::Home::Weights || !slot.on_accelerator) continue;
    uploaded_weights_[id] = accelerator().upload_constant(
        artifact_.weights.data.get() + slot.offset, program().formulas[slot.bytes].constant);
  }
  for (const RoutineCall& call : program().routines) {
    routines_.push_back(prepare_routine(call.name, call.attributes));
  }
  const auto strings = std::make_shared<StringTable>();
  for (const std::string& text : program().strings) strings->intern(text);
  strings_ = strings;
}

Executor::Executor(Program program, std::vector<Routine> routines)
    : artifact_{.program = std::move(program)},
      routines_(std::move(routines)),
      strings_(std::make_shared<StringTable>()) {}

Executor::~Executor() { delete latest_context_.load(); }

void* Executor::weight(SlotId id) const {
  const Slot& slot = program().slots[id];
  if (slot.on_accelerator) return uploaded_weights_.at(id).get();
  return const_cast<std::byte*>(artifact_.weights.data.get()) + slot.offset;
}

std::unique_ptr<RunContext> Executor::take_context() const {
  if (RunContext* latest = latest_context_.exchange(nullptr))
    return std::unique_ptr<RunContext>(latest);
  const std::scoped_lock lock(mutex_);
  if (idle_contexts_.empty()) return std::make_unique<RunContext>(*this);
  std::unique_ptr<RunContext> context = std::move(idle_contexts_.back());
  idle_contexts_.pop_back();
  return context;
}

void Executor::keep_context(std::unique_ptr<RunContext> context) const {
  context.reset(latest_context_.exchange(context.release()));
  if (!context) return;
  const std::scoped_lock lock(mutex_);
  // Callers beyond this only wait for a core, so their workspaces are not worth keeping.
  if (std::ssize(idle_contexts_) < 4 * usable_cores()) idle_contexts_.push_back(std::move(context));
}

std::vector<Datum> Executor::run(std::span<const Datum> inputs, int threads,
                                 const RunOptions& options) const {
  if (program().signature.appends.empty() && options.rooms.empty())
    return run_program(inputs, threads, options);
  return run_appending(program().signature, inputs, options,
                       [&](std::span<const Datum> parameters, const RunOptions& offering) {
                         return run_program(parameters, threads, offering);
                       });
}

std::vector<Datum> Executor::run_program(std::span<const Datum> inputs, int threads,
                                         const RunOptions& options) const {
  const DefaultFloatMode float_mode;
  // A context whose run throws is dropped, with whatever it held.
  std::unique_ptr<RunContext> context = take_context();
  std::vector<Datum> outputs = context->run(inputs, threads, options);
  flops_.store(context->flops(), std::memory_order_relaxed);
  workspace_bytes_.store(context->workspace_bytes(), std::memory_order_relaxed);
  keep_context(std::move(context));
  return outputs;
}

}  // namespace oj
