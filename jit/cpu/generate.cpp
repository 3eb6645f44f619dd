#include "jit/cpu/generate.h"

#include <numeric>

#include "core/ir/product.h"
#include "core/ir/product_plan.h"
#include "core/runtime/lockstep.h"
#include "jit/cpu/generators.h"
#include "jit/cpu/register_tile.h"
#include "jit/emit/amx.h"

namespace oj {
namespace {

using emit::kAddress;
using emit::kIndex;

// With this many weights, a time step takes several times as long as a barrier between threads.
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

StageCode generator_for(const Compute& stage, LoopPlan plan);

/// For work that the data mostly rules out, such as the tiles of a Winograd convolution that have
/// to be summed directly. A mask would still compute them, so this branches.
StageCode guarded_generator(const Compute& stage, const Expr& guard, const LoopPlan& plan) {
  const StageCode inner = generator_for(under_guard(stage, guard), plan);
  const Dim first = stage.axes.front();
  return {first.extent(), inner.scratch_bytes,
          [=](Translator& code, const Val& begin, const Val& end, const Val& scratch) {
            code.function().loop(begin, end, 1, [&](const Val& task) {
              code.bind(first, task, [&] {
                code.guarded(code(guard),
                             [&] { inner.emit(code, code(Dim(0)), code(inner.tasks), scratch); });
              });
            });
          }};
}

StageCode generator_for(const Compute& stage, LoopPlan plan) {
  if (const std::optional<Expr> guard = std::exchange(plan.guard, {}))
    return guarded_generator(stage, *guard, plan);
  switch (plan.algorithm) {
    case LoopPlan::Algorithm::Product: return product_generator(stage);
    case LoopPlan::Algorithm::RowTile: return row_tile_generator(stage, plan);
    case LoopPlan::Algorithm::Transpose: return transpose_generator(stage, plan);
    case LoopPlan::Algorithm::Interleave: return interleave_generator(stage, plan);
    case LoopPlan::Algorithm::TreeWalk: return tree_walk_generator(stage, plan);
    default: return loops_generator(stage, plan);
  }
}

std::vector<StageCode> generators_of(const Kernel& kernel) {
  std::vector<StageCode> generators;
  generators.reserve(kernel.plans.size());
  for (size_t i = 0; i < kernel.plans.size(); ++i)
    generators.push_back(generator_for(kernel.body.stages[i], kernel.plans[i]));
  return generators;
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

/// Whether address arithmetic is a large share of a kernel's work. That holds for a product with
/// few weights for each tap, and for loops around a short formula.
bool has_tight_loops(const Kernel& kernel) {
  constexpr int64_t kLargeTap = 1024;
  constexpr int64_t kLongFormula = 100;
  bool has_short_formula = false;
  for (size_t i = 0; i < kernel.plans.size(); ++i) {
    const Compute& stage = kernel.body.stages[i];
    if (const std::optional<Product> product = find_product(stage))
      return estimate(product->depth.extent() * product->column.extent()) < kLargeTap;
    has_short_formula |=
        kernel.plans[i].algorithm != LoopPlan::Algorithm::Transpose && stage.cost() < kLongFormula;
  }
  return has_short_formula;
}

/// Emits a stage, unless it is empty: then even its hoisted loads would be out of bounds.
void emit_stage(Translator& code, const Compute& stage, const StageCode& generator,
                const Val& begin, const Val& end, const Val& scratch) {
  code.guarded(code(product(extents_of(stage.axes))) > 0,
               [&] { generator.emit(code, begin, end, scratch); });
}

/// Into how many parts threads cut a stage: as many as it has in the first of a strip's tasks.
/// Where another task has more, the last part takes them too.
Dim parts_of(const Strip& strip, const StageCode& stage) {
  DimMap<Dim> first;
  for (const Dim& loop : strip.loops()) first.emplace(loop, 0);
  return max(substitute(stage.tasks, first), 1);
}

bool is_long_gemv(const Compute& stage) {
  constexpr int64_t kLeastTerms = 32;
  return std::ranges::any_of(find_all(stage.expressions(), Op::Reduce), [](const Expr& sum) {
    return sum->plan && sum->plan->algorithm == ProductPlan::Algorithm::Gemv &&
           sum->plan->weight_bits == 0 && sum->ranges.back().end.range().high >= kLeastTerms;
  });
}

/// Whether threads should be able to share one task: a wide recurrent layer's, or one head of a
/// decoder's attention, which is flash decoding.
bool suits_lockstep(const Strip& strip, const std::vector<StageCode>& generators) {
  const auto has_dot = [](const Compute& stage) { return stage.dot().has_value(); };
  if (!strip.step) {
    return !strip.is_plain() && std::ranges::any_of(strip.stages, is_long_gemv) &&
           std::ranges::none_of(strip.stages, has_dot);
  }
  if (strip.further) return false;
  int64_t weights = 0;
  for (size_t i = 0; i < generators.size(); ++i) {
    if (!generators[i].tasks.variables().empty()) return false;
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

/// Takes as many consecutive values of the strip's last task at once as its stages can.
void emit_runs(Translator& code, KernelEntry& entry, const Strip& strip, const Dim& further,
               Translator::Body stages) {
  const Dim& last = strip.tasks.back();
  const emit::Variable next(entry.begin);
  entry.function.repeat([&] {
    const Val task = next.get();
    code.bind_all(strip.tasks, task, [&] {
      const Val count = min(code(min(last.extent() - last, further.extent())), entry.end - task);
      next.set(task + count);
      code.bind(further, count - 1, stages);
    });
    return next.get() < entry.end;
  });
}

void emit_tasks(Translator& code, KernelEntry& entry, const Kernel& kernel,
                const std::vector<StageCode>& generators) {
  const Strip& body = kernel.body;
  define_locals(code, kernel, entry.scratch);
  const Val scratch = (entry.scratch + code(local_bytes(kernel))).address;
  if (body.is_plain())
    return emit_stage(code, body.stages[0], generators[0], entry.begin, entry.end, scratch);
  const auto all_stages = [&] {
    for (size_t i = 0; i < generators.size(); ++i)
      emit_stage(code, body.stages[i], generators[i], code(Dim(0)), code(generators[i].tasks),
                 scratch);
  };
  const auto all_steps = [&] { body.step ? code.loop(*body.step, all_stages) : all_stages(); };
  if (body.further) return emit_runs(code, entry, body, *body.further, all_steps);
  entry.function.loop(entry.begin, entry.end, 1,
                      [&](const Val& task) { code.bind_all(body.tasks, task, all_steps); });
}

/// One turn, as core/runtime/lockstep.h describes it.
void emit_turn(Translator& code, KernelEntry& entry, const Kernel& kernel,
               const std::vector<StageCode>& generators) {
  emit::Function& f = entry.function;
  const Val turn = entry.begin >> kTurnShift;
  const Val begin = entry.begin - (turn << kTurnShift);
  const Val end = entry.end - (turn << kTurnShift);
  const Val step = divide_indices(turn, f.index(std::ssize(generators)));
  const Pointer shared{(entry.buffers + std::ssize(kernel.buffers)).load(), DType::U8};
  const auto emit_parts = [&](size_t stage) {
    const Val parts = code(parts_of(kernel.body, generators[stage]));
    f.loop(divide_indices(begin, parts), divide_indices(end - 1, parts) + 1, 1,
           [&](const Val& task) {
             define_locals(code, kernel, shared + task * code(local_bytes(kernel)));
             const Val first = max(begin - task * parts, 0);
             code.bind_all(kernel.body.tasks, task, [&] {
               const Val all = code(generators[stage].tasks);
               const Val stop = end - task * parts;
               const Val limit = select(stop < parts, min(stop, all), all);
               code.guarded(first < limit, [&] {
                 emit_stage(code, kernel.body.stages[stage], generators[stage], first, limit,
                            entry.scratch.address);
               });
             });
           });
  };
  // A strip without steps has just step 0, and its tasks are taken singly.
  code.bind(kernel.body.step.value_or(kernel.body.further.value_or(Dim::variable(1))), step, [&] {
    for (size_t i = 0; i < generators.size(); ++i)
      code.guarded(equal(turn - step * std::ssize(generators), i), [&] { emit_parts(i); });
  });
}

}  // namespace

Launch launch_of(const Kernel& kernel) {
  const Strip& body = kernel.body;
  const std::vector<StageCode> generators = generators_of(kernel);
  Dim scratch;
  for (const StageCode& generator : generators) scratch = max(scratch, generator.scratch_bytes);
  const Dim tasks = body.is_plain() ? generators.front().tasks : product(extents_of(body.tasks));
  if (!suits_lockstep(body, generators)) {
    const Dim grain = body.is_plain() ? generators.front().grain
                      : body.further  ? body.further->extent()
                                      : 1;
    return {tasks, local_bytes(kernel) + scratch, grain};
  }
  return {.tasks = tasks,
          .scratch_bytes = scratch,
          .steps = body.step ? body.step->extent() : 1,
          .parts = map_to_vector(generators,
                                 [&](const StageCode& stage) { return parts_of(body, stage); }),
          .shared_bytes = tasks * local_bytes(kernel)};
}

void generate_kernel(emit::Module& module, const Kernel& kernel, const std::string& name) {
  KernelEntry entry(module, name);
  if (!kernel.is_brief && has_tight_loops(kernel)) entry.function.mark_tight_loops();
  Translator code(entry.function, may_take_long(kernel.body));
  for (size_t i = 0; i < kernel.buffers.size(); ++i)
    code.define(kernel.buffers[i], (entry.buffers + i).load());
  for (size_t i = 0; i < kernel.parameters.size(); ++i)
    code.define(kernel.parameters[i], (entry.parameters + i).load());
  const std::vector<StageCode> generators = generators_of(kernel);
  (suits_lockstep(kernel.body, generators) ? emit_turn : emit_tasks)(code, entry, kernel,
                                                                     generators);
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

void generate_amx_trial(emit::Module& module, const ProductPlan& plan, const std::string& name) {
  KernelEntry entry(module, name);
  emit::Function& f = entry.function;
  const Val tile = f.address_of(tile_function(module, plan, plan.tile, /*adds_in_order=*/true));
  emit::AmxRegisters::configured(f, *plan.micro_kernel, [&] {
    for (const int accumulates : {0, 1}) {
      f.call(tile, TileArguments{.table = entry.buffers.load(),
                                 .taps = f.index(1),
                                 .begin = entry.begin,
                                 .end = entry.end,
                                 .panel = (entry.buffers + 1).load(),
                                 .sums = (entry.buffers + 2).load(),
                                 .sums_stride = f.index(plan.panel_width),
                                 .accumulates = f.index(accumulates),
                                 .upcoming = entry.buffers.address,
                                 .upcoming_step = f.index(0),
                                 .row_pitch = entry.parameters.load()}
                       .list());
    }
  });
  f.finish(f.index(0));
}

}  // namespace oj
