#include "core/runtime/executor.h"

#include "core/base/budget.h"
#include "core/runtime/appends.h"
#include "core/runtime/float_mode.h"
#include "core/runtime/run_context.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

// Callers beyond this only wait for a core, so their workspaces are not worth keeping.
int most_idle_contexts() { return 4 * usable_cores(); }

}  // namespace

Executor::Executor(Artifact artifact, Devices devices, const Limits& limits)
    : artifact_(std::move(artifact)), devices_(std::move(devices)), limits_(limits) {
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
  std::unique_ptr<RunContext> context(latest_context_.exchange(nullptr));
  if (!context) {
    const std::scoped_lock lock(mutex_);
    if (idle_contexts_.empty()) return nullptr;
    context = std::move(idle_contexts_.back());
    idle_contexts_.pop_back();
  }
  kept_bytes_ -= context->workspace_bytes();
  return context;
}

void Executor::keep_context(std::unique_ptr<RunContext> context) const {
  if ((kept_bytes_ += context->workspace_bytes()) <= limits_.kept_bytes) {
    context.reset(latest_context_.exchange(context.release()));
    if (!context) return;
    const std::scoped_lock lock(mutex_);
    if (std::ssize(idle_contexts_) < most_idle_contexts())
      return idle_contexts_.push_back(std::move(context));
  }
  kept_bytes_ -= context->workspace_bytes();
}

int64_t Executor::trim() const {
  int64_t bytes = 0;
  // As many as can be idle at once: callers may be handing back more all the while.
  for (int i = 0; i <= most_idle_contexts(); ++i) {
    if (const auto context = take_context()) bytes += context->workspace_bytes();
  }
  return bytes;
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
  for (std::unique_ptr<RunContext> context = take_context();; context.reset()) {
    if (!context) context = std::make_unique<RunContext>(*this);
    const int64_t inherited = context->workspace_bytes();
    const MemoryBudget budget(limits_.run_bytes,
                              "the run needs more than the limit of {} bytes (max-run-memory)",
                              inherited);
    try {
      std::vector<Datum> outputs = context->run(inputs, threads, options);
      flops_.store(context->flops(), std::memory_order_relaxed);
      workspace_bytes_.store(context->workspace_bytes(), std::memory_order_relaxed);
      keep_context(std::move(context));
      return outputs;
    } catch (const Error&) {
      // What an earlier run left behind is no reason to refuse this one, which starts again.
      if (!budget.has_refused() || inherited == 0) throw;
    }
  }
}

}  // namespace oj
