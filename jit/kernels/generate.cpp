#include "jit/kernels/generate.h"

#include "jit/kernels/schedule.h"

namespace oj {
namespace {

using emit::kAddress;
using emit::kIndex;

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
  return map_to_vector(kernel.body.stages, [&](const Compute& stage) {
    if (stage.dot()) return schedule_product(stage, target);
    for (const auto generator :
         {schedule_walks, schedule_depthwise, schedule_interleave, schedule_transpose}) {
      if (std::optional<Schedule> schedule = generator(stage, target)) return *schedule;
    }
    return schedule_loops(stage);
  });
}

/// Emits a stage, unless it is empty: then even its hoisted loads would be out of bounds.
void emit_stage(Translator& code, const Compute& stage, const Schedule& schedule, const Val& begin,
                const Val& end, const Val& scratch) {
  code.guarded(code(product(extents_of(stage.axes))) > 0,
               [&] { schedule.emit(code, begin, end, scratch); });
}

}  // namespace

Launch plan_launch(const Kernel& kernel, const Target& target) {
  const std::vector<Schedule> schedules = schedule_stages(kernel, target);
  Dim scratch;
  for (const Schedule& schedule : schedules) scratch = max(scratch, schedule.scratch_bytes);
  return {kernel.body.is_plain() ? schedules.front().tasks : product(extents_of(kernel.body.tasks)),
          kernel.local_offset(kernel.local_sizes.size()) + scratch};
}

void generate_kernel(emit::Module& module, const Kernel& kernel, const std::string& name) {
  KernelEntry entry(module, name);
  emit::Function& f = entry.function;
  const Strip& body = kernel.body;
  Translator code(f);
  for (size_t i = 0; i < kernel.buffers.size(); ++i)
    code.define(kernel.buffers[i], (entry.buffers + i).load());
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    code.define(kernel.parameters[i], (entry.parameters + i).load());
  for (size_t i = 0; i < body.locals.size(); ++i)
    code.define(body.locals[i], (entry.scratch + code(kernel.local_offset(i))).address);
  const Val scratch = (entry.scratch + code(kernel.local_offset(body.locals.size()))).address;

  const std::vector<Schedule> schedules = schedule_stages(kernel, module.target());
  const auto all_stages = [&] {
    for (size_t i = 0; i < schedules.size(); ++i) {
      emit_stage(code, body.stages[i], schedules[i], f.index(0), code(schedules[i].tasks), scratch);
    }
  };
  if (body.is_plain()) {
    emit_stage(code, body.stages.front(), schedules.front(), entry.begin, entry.end, scratch);
  } else {
    f.loop(entry.begin, entry.end, 1, [&](const Val& task) {
      code.bind_all(body.tasks, task,
                    [&] { body.step ? code.loop(*body.step, all_stages) : all_stages(); });
    });
  }
  f.finish(code.fault());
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
