#include "jit/cpu/generate.h"

#include <numeric>

#include "core/ir/product.h"
#include "core/runtime/lockstep.h"
#include "jit/cpu/schedule.h"

namespace oj {
namespace {

using emit::kAddress;
using emit::kIndex;

// Reading this many weights takes a step several times as long as threads take to meet.
constexpr int64_t kLeastLockstepWeights = 96 << 10;

/// A function with the signature of KernelFunction.
struct KernelEntry {
  KernelEntry(emit::Module& module, const std::string& name)
      : function(module, name, {kAddress, kAddress, kAddress, kIndex, kIndex},
                 /*is_exported=*/true) {}

  emit::Function function;
  Pointer buffers{function.parameter(0), DType::Undefined};
  Pointer parameters{function.parameter(1), DType::I64};
  Pointer scratch{function.parameter(2), DType::U8};
  Val begin = function.parameter(3);
  Val end = function.parameter(4);
};

std::vector<Schedule> schedule_stages(const Kernel& kernel, const Target& target) {
  return map_to_vector(kernel.body.stages,
                       [&](const Compute& stage) { return schedule_stage(stage, target); });
}

/// Whether some sizes would keep a core busy with `strip` for more than a few milliseconds.
bool may_take_long(const Strip& strip) {
  constexpr int64_t kFewInstructions = 1 << 24;
  const auto most = [](int64_t count, const Dim& variable) {
    return saturating_mul(count, variable.extent().range().high);
  };
  const std::vector<Dim> loops = strip.loops();
  return std::ranges::any_of(strip.stages, [&](const Compute& stage) {
    int64_t instructions = std::accumulate(loops.begin(), loops.end(), stage.cost() + 1, most);
    instructions = std::accumulate(stage.axes.begin(), stage.axes.end(), instructions, most);
    for (const Expr& reduction : find_all(stage.expressions(), Op::Reduce)) {
      for (const Range& range : reduction->ranges)
        instructions = most(instructions, range.variable);
    }
    return instructions > kFewInstructions;
  });
}

/// Emits a stage, unless it is empty: then even its hoisted loads would be out of bounds.
void emit_stage(Translator& code, const Compute& stage, const Schedule& schedule, const Val& begin,
                const Val& end, const Val& scratch) {
  code.guarded(code(product(extents_of(stage.axes))) > 0,
               [&] { schedule.emit(code, begin, end, scratch); });
}

bool suits_lockstep(const Strip& strip, const std::vector<Schedule>& schedules) {
  int64_t weights = 0;
  for (size_t i = 0; strip.step && i < schedules.size(); ++i) {
    if (!schedules[i].tasks.variables().empty()) return false;
    if (const std::optional<Product> product = find_product(strip.stages[i]))
      weights += estimate(product->depth.extent() * product->column.extent());
  }
  return weights >= kLeastLockstepWeights;
}

void define_locals(Translator& code, const Kernel& kernel, const Pointer& memory) {
  for (size_t i = 0; i < kernel.body.locals.size(); ++i)
    code.define(kernel.body.locals[i], (memory + code(kernel.local_offset(i))).address);
}

Dim local_bytes(const Kernel& kernel) { return kernel.local_offset(kernel.local_sizes.size()); }

void emit_tasks(Translator& code, KernelEntry& entry, const Kernel& kernel,
                const std::vector<Schedule>& schedules) {
  const Strip& body = kernel.body;
  define_locals(code, kernel, entry.scratch);
  const Val scratch = (entry.scratch + code(local_bytes(kernel))).address;
  if (body.is_plain())
    return emit_stage(code, body.stages[0], schedules[0], entry.begin, entry.end, scratch);
  const auto all_stages = [&] {
    for (size_t i = 0; i < schedules.size(); ++i)
      emit_stage(code, body.stages[i], schedules[i], code(Dim(0)), code(schedules[i].tasks),
                 scratch);
  };
  entry.function.loop(entry.begin, entry.end, 1, [&](const Val& task) {
    code.bind_all(body.tasks, task,
                  [&] { body.step ? code.loop(*body.step, all_stages) : all_stages(); });
  });
}

/// One turn, as core/runtime/lockstep.h describes it.
void emit_turn(Translator& code, KernelEntry& entry, const Kernel& kernel,
               const std::vector<Schedule>& schedules) {
  emit::Function& f = entry.function;
  const Val turn = entry.begin >> kTurnShift;
  const Val begin = entry.begin - (turn << kTurnShift);
  const Val end = entry.end - (turn << kTurnShift);
  const Val step = divide_indices(turn, f.index(std::ssize(schedules)));
  const Pointer shared{(entry.buffers + std::ssize(kernel.buffers)).load(), DType::U8};
  const auto emit_parts = [&](size_t stage) {
    const Val parts = code(schedules[stage].tasks);
    f.loop(divide_indices(begin, parts), divide_indices(end - 1, parts) + 1, 1,
           [&](const Val& task) {
             define_locals(code, kernel, shared + task * code(local_bytes(kernel)));
             const Val first = max(begin - task * parts, 0);
             const Val limit = min(end - task * parts, parts);
             code.bind_all(kernel.body.tasks, task, [&] {
               emit_stage(code, kernel.body.stages[stage], schedules[stage], first, limit,
                          entry.scratch.address);
             });
           });
  };
  code.bind(kernel.body.step.value(), step, [&] {
    for (size_t i = 0; i < schedules.size(); ++i)
      code.guarded(equal(turn - step * std::ssize(schedules), i), [&] { emit_parts(i); });
  });
}

}  // namespace

Schedule schedule_stage(const Compute& stage, const Target& target) {
  if (std::optional<Schedule> schedule = schedule_conditional(stage, target)) return *schedule;
  if (stage.dot()) return schedule_product(stage, target);
  for (const auto generator :
       {schedule_walks, schedule_shared_sums, schedule_interleave, schedule_transpose}) {
    if (std::optional<Schedule> schedule = generator(stage, target)) return *schedule;
  }
  return schedule_loops(stage);
}

Launch plan_launch(const Kernel& kernel, const Target& target) {
  const Strip& body = kernel.body;
  const std::vector<Schedule> schedules = schedule_stages(kernel, target);
  Dim scratch;
  for (const Schedule& schedule : schedules) scratch = max(scratch, schedule.scratch_bytes);
  const Dim tasks = body.is_plain() ? schedules.front().tasks : product(extents_of(body.tasks));
  if (!suits_lockstep(body, schedules)) return {tasks, local_bytes(kernel) + scratch};
  return {.tasks = tasks,
          .scratch_bytes = scratch,
          .steps = body.step.value().extent(),
          .parts = map_to_vector(schedules, [](const Schedule& stage) { return stage.tasks; }),
          .shared_bytes = tasks * local_bytes(kernel)};
}

void generate_kernel(emit::Module& module, const Kernel& kernel, const std::string& name) {
  KernelEntry entry(module, name);
  Translator code(entry.function, may_take_long(kernel.body));
  for (size_t i = 0; i < kernel.buffers.size(); ++i)
    code.define(kernel.buffers[i], (entry.buffers + i).load());
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    code.define(kernel.parameters[i], (entry.parameters + i).load());
  const std::vector<Schedule> schedules = schedule_stages(kernel, module.target());
  (suits_lockstep(kernel.body, schedules) ? emit_turn : emit_tasks)(code, entry, kernel, schedules);
  entry.function.finish(code.fault());
}

int64_t generate_peak_kernel(emit::Module& module, const std::string& name) {
  // More than any CPU has in flight, and few enough for sixteen registers.
  constexpr int kChains = 12;
  KernelEntry entry(module, name);
  const int lanes = module.target().lanes(DType::F32);
  const Pointer memory{entry.scratch.address, DType::F32};
  const Val factor = memory.load(lanes);
  std::vector<emit::Variable> chains;
  chains.reserve(kChains);
  for (int chain = 0; chain < kChains; ++chain) chains.emplace_back(factor + chain);
  entry.function.loop(entry.begin, entry.end, 1, [&](const Val&) {
    for (const emit::Variable& chain : chains) chain.set(multiply_add(chain.get(), factor, factor));
  });
  for (const emit::Variable& chain : chains) memory.store(memory.load(lanes) + chain.get());
  entry.function.finish(entry.function.index(0));
  return int64_t{2} * kChains * lanes;
}

}  // namespace oj
