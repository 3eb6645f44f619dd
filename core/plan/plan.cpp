#include "core/plan/plan.h"

#include "core/interpreter/constants.h"
#include "core/plan/concats.h"
#include "core/plan/formulas.h"
#include "core/plan/lifetimes.h"
#include "core/plan/twins.h"
#include "core/runtime/thread_pool.h"

namespace oj {
namespace {

class Planner {
 public:
  explicit Planner(FunctionRef<Launch(const Kernel&)> launch) : launch_(launch) {}

  Plan take() { return std::move(plan_); }

  BlockId add_block(const Graph& graph) {
    const auto id = static_cast<BlockId>(program_.blocks.size());
    program_.blocks.emplace_back();
    Block block{.parameters = add_given(graph.parameters, graph.symbols), .segments = {{}}};
    BlockUses uses{.first_own_slot = block.parameters.empty()
                                         ? static_cast<SlotId>(program_.slots.size())
                                         : block.parameters.front()};
    for (const Node& node : resolve_concats(graph)) {
      add_node(node, block.segments.back(), uses);
      if (node.is_barrier()) block.segments.emplace_back();
    }
    block.results = slots_of(graph.results);
    assign_lifetimes(program_.slots, block, uses, /*is_main=*/id == 0);
    for (Segment& segment : block.segments) {
      std::vector<Register> needed = registers_used(segment);
      if (&segment == &block.segments.back()) add_sizes(block.results, needed);
      formulas_.schedule(std::move(needed), segment);
    }
    program_.blocks[id] = std::move(block);
    return id;
  }

 private:
  SlotId add_slot(const Value& value, Slot::Home home) {
    program_.slots.push_back(
        {.home = home,
         .is_tensor = value.type().is_tensor(),
         .dtype = value.dtype(),
         .shape = formulas_.add(value.shape()),
         .bytes = formulas_.add(product(value.shape()) * byte_size(value.dtype()))});
    return slots_[value] = static_cast<SlotId>(program_.slots.size() - 1);
  }

  /// Slots for values that arrive whole, and whose shapes set `symbols`.
  std::vector<SlotId> add_given(const std::vector<Value>& values, std::vector<Dim> symbols) {
    return map_to_vector(values, [&](const Value& value) {
      const SlotId id = add_slot(value, Slot::Home::Given);
      for (uint32_t axis = 0; axis < value.rank(); ++axis) {
        if (std::erase(symbols, value.shape()[axis]) > 0)
          program_.slots[id].symbol_axes.push_back(axis);
      }
      return id;
    });
  }

  /// A value without a slot is a constant, or is about to be written by a kernel.
  SlotId slot_of(const Value& value) {
    if (!value) return kNoSlot;
    if (const auto known = slots_.find(value); known != slots_.end()) return known->second;
    if (!value.is_constant()) return add_slot(value, Slot::Home::Arena);
    if (const Value twin = twins_.eldest(value); twin != value) return slot_of(twin);
    const SlotId id = add_slot(value, Slot::Home::Weights);
    program_.slots[id].offset =
        plan_.weights.emplace_back(Weight{value, plan_.weight_bytes}).offset;
    const int64_t bytes = saturating_mul(product(value.shape()).value(), byte_size(value.dtype()));
    if (bytes > kLargestBlock - plan_.weight_bytes)
      unsupported("the model's constants are too large");
    plan_.weight_bytes += round_up(bytes, kAlignment);
    return id;
  }

  std::vector<SlotId> slots_of(const std::vector<Value>& values) {
    return map_to_vector(values, [&](const Value& value) { return slot_of(value); });
  }

  void add_alias(const Value& value, const Value& source) {
    SlotId base = slot_of(source);
    if (program_.slots[base].home == Slot::Home::Alias) base = program_.slots[base].base;
    const SlotId id = add_slot(value, Slot::Home::Alias);
    program_.slots[id].base = base;
  }

  void add_node(const Node& node, Segment& segment, BlockUses& uses) {
    if (const auto* check = node.as<Check>()) {
      segment.checks.push_back({formulas_.add(check->condition), check->message,
                                formulas_.add(check->shown), node.origins});
      return;
    }
    const auto* compute = node.as<Compute>();
    if (const auto source = compute == nullptr ? std::nullopt : reshape_source(*compute)) {
      return add_alias(compute->output(), *source);
    }
    Step step{.origins = node.origins};
    if (compute != nullptr || node.as<Strip>() != nullptr) {
      set_kernel(step, compute != nullptr ? Strip{.stages = {*compute}} : *node.as<Strip>(), node);
    } else {
      step.inputs = slots_of(node.inputs);
      set_action(step, node);
      step.outputs = add_given(node.outputs, node.symbols);
    }
    uses.by_step.push_back(node.bodies.empty() ? step.inputs : slots_of(node.reads()));
    segment.steps.push_back(std::move(step));
  }

  void set_kernel(Step& step, const Strip& strip, const Node& node) {
    KernelCall call = extract_kernel(strip);
    const auto [entry, is_new] = kernel_numbers_.emplace(call.kernel.text, plan_.kernels.size());
    const uint32_t number = entry->second;
    if (is_new) {
      program_.kernels.push_back(kernel_symbol(call.kernel, number));
      launches_.push_back(launch_(call.kernel));
      plan_.kernels.push_back(std::move(call.kernel));
    }
    DimMap<Dim> arguments;
    for (size_t i = 0; i < call.parameters.size(); ++i)
      arguments.emplace(plan_.kernels[number].parameters[i], call.parameters[i]);
    step.inputs = slots_of(call.buffers);
    step.outputs = slots_of(node.writes());
    step.action = KernelStep{
        .kernel = number,
        .parameters = formulas_.add(call.parameters),
        .tasks = formulas_.add(substitute(launches_[number].tasks, arguments)),
        .scratch_bytes = formulas_.add(substitute(launches_[number].scratch_bytes, arguments)),
        .flops = formulas_.add(node.flops),
        .faults = std::move(call.faults)};
  }

  void set_action(Step& step, const Node& node) {
    if (const auto* call = node.as<Call>()) {
      step.action = RoutineStep{static_cast<uint32_t>(program_.routines.size())};
      program_.routines.push_back({call->routine, call->attributes});
    } else if (const auto* demand = node.as<Demand>()) {
      step.action = DemandStep{demand->site, demand->assumed};
    } else if (node.as<Read>() != nullptr) {
      step.action = ReadStep{formulas_.add(node.symbols)};
    } else if (node.as<If>() != nullptr) {
      step.action = IfStep{add_block(node.bodies[0]), add_block(node.bodies[1])};
    } else {
      step.action = LoopStep{add_block(node.bodies[0])};
    }
  }

  void add_sizes(const std::vector<SlotId>& slots, std::vector<Register>& registers) const {
    for (const SlotId id : slots) {
      if (id == kNoSlot) continue;
      append(registers, program_.slots[id].shape);
      registers.push_back(program_.slots[id].bytes);
    }
  }

  std::vector<Register> registers_used(const Segment& segment) const {
    std::vector<Register> registers;
    for (const SizeCheck& check : segment.checks)
      append(registers, concatenated(check.shown, {check.condition}));
    for (const Step& step : segment.steps) {
      add_sizes(concatenated(step.inputs, step.outputs), registers);
      if (const auto* call = std::get_if<KernelStep>(&step.action)) {
        append(registers,
               concatenated(call->parameters, {call->tasks, call->scratch_bytes, call->flops}));
      }
    }
    return registers;
  }

  FunctionRef<Launch(const Kernel&)> launch_;
  Plan plan_;
  Program& program_ = plan_.program;
  FormulaWriter formulas_{program_.formulas};
  ValueMap<SlotId> slots_;
  Twins twins_;
  std::unordered_map<std::string, uint32_t> kernel_numbers_;
  std::vector<Launch> launches_;
};

}  // namespace

Plan make_plan(const Graph& graph, FunctionRef<Launch(const Kernel&)> launch) {
  Planner planner(launch);
  planner.add_block(graph);
  return planner.take();
}

Bytes pack_weights(const Plan& plan) {
  const std::shared_ptr<std::byte> block = allocate_pages(plan.weight_bytes);
  const auto pack = [&](const Weight& weight) {
    evaluate_into(weight.value, block.get() + weight.offset);
  };
  const auto size_of = [](const Weight& weight) {
    return product(weight.value.shape()).value() * byte_size(weight.value.dtype());
  };
  // A recipe that would keep one core busy alone gets all of them. Of the rest the largest go
  // first, so that the cores finish together.
  std::vector<Weight> rest;
  for (const Weight& weight : plan.weights) {
    const bool dominates = weight.value.recipe() != nullptr &&
                           size_of(weight) > plan.weight_bytes / (2 * usable_cores());
    dominates ? pack(weight) : rest.push_back(weight);
  }
  std::ranges::sort(rest, std::greater(), size_of);
  parallel_jobs(rest.size(), [&](size_t i) { pack(rest[i]); });
  return {block, plan.weight_bytes};
}

}  // namespace oj
