#include "core/runtime/executor.h"

#include "core/base/budget.h"
#include "core/runtime/float_mode.h"
#include "core/runtime/run_context.h"
#include "core/runtime/thread_pool.h"
#include "core/runtime/transfers.h"
#include "core/runtime/waves.h"

namespace oj {
namespace {

// Nearly every step has enough tasks for fewer threads than this.
constexpr int kLeastThreadsForWaves = 4;

// Callers beyond this only wait for a core, so their workspaces are not worth keeping.
int most_idle_contexts() { return 4 * usable_cores(); }

}  // namespace

Executor::Executor(Artifact artifact, std::span<const CustomOperator> custom,
                   const RunLimits& limits)
    : artifact_(std::move(artifact)), limits_(limits) {
  if (limits.threads >= kLeastThreadsForWaves) arrange_in_waves(artifact_.program);
  for (SlotId id = 0; id < program().slots.size(); ++id) {
    const Slot& slot = program().slots[id];
    if (slot.home != Slot::Home::Weights || slot.memory == kHostMemory) continue;
    const Tensor source = weight(id);
    const Tensor uploaded = allocate_in(memory(slot.memory), slot.dtype, source.shape());
    copy_now(transfer_of(source, uploaded));
    uploaded_weights_.emplace(id, uploaded);
  }
  for (const RoutineCall& call : program().routines)
    routines_.push_back(prepare_routine(call.name, call.attributes, custom));
  const auto strings = std::make_shared<StringTable>();
  for (const std::string& text : program().strings) strings->intern(text);
  strings_ = strings;
}

Executor::~Executor() { delete latest_context_.load(); }

std::optional<BackendId> Executor::backend_in(const DeviceMemory* device) const {
  for (size_t id = 0; device != nullptr && id < program().backends.size(); ++id) {
    const auto backend = static_cast<BackendId>(id);
    if (!program().backends[id].kernels.empty() && memory(backend) == device) return backend;
  }
  return std::nullopt;
}

Tensor Executor::weight(SlotId id) const {
  if (const auto uploaded = uploaded_weights_.find(id); uploaded != uploaded_weights_.end())
    return uploaded->second;
  const Slot& slot = program().slots[id];
  const auto size = [&](Register axis) { return program().formulas[axis].constant; };
  return Tensor::borrow(slot.dtype, map_to_vector(slot.shape, size),
                        artifact_.weights[slot.weight].bytes.data.get());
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
