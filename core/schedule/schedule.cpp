#include "core/schedule/schedule.h"

#include <map>

#include "core/interpreter/constants.h"
#include "core/os/pages.h"
#include "core/runtime/thread_pool.h"
#include "core/schedule/concats.h"
#include "core/schedule/formulas.h"
#include "core/schedule/lifetimes.h"
#include "core/schedule/twins.h"

namespace oj {
namespace {

/// A block that is being planned.
struct OpenBlock {
  Block block;
  BlockUses uses;
  ValueMap<SlotId> copies;  ///< Of values that it has needed in the memory where they are not made.

  void add(Step step, std::vector<SlotId> used) {
    uses.by_step.push_back(std::move(used));
    block.segments.back().steps.push_back(std::move(step));
  }
};

class Planner {
 public:
  Planner(const Places& places, Launcher launch) : places_(places), launch_(launch) {}

  Plan take() { return std::move(plan_); }

  /// A block's parameters and results are in the host's memory.
  BlockId add_block(const Graph& graph) {
    const auto id = static_cast<BlockId>(program_.blocks.size());
    program_.blocks.emplace_back();
    OpenBlock open{.uses = {.first_own_slot = static_cast<SlotId>(program_.slots.size())}};
    Block& block = open.block;
    block = {.parameters = add_given(graph.parameters, graph.symbols), .segments = {{}}};
    for (const Node& node : resolve_concats(graph, places_)) {
      add_node(node, open);
      if (node.is_barrier()) block.segments.emplace_back();
    }
    block.results = fetch(graph.results, /*on_accelerator=*/false, {}, open);
    assign_lifetimes(program_.slots, block, open.uses, /*is_main=*/id == 0);
    for (Segment& segment : block.segments) {
      std::vector<Register> needed = registers_used(segment);
      if (&segment == &block.segments.back()) add_sizes(block.results, needed);
      formulas_.schedule(std::move(needed), segment);
    }
    program_.blocks[id] = std::move(block);
    return id;
  }

 private:
  SlotId add_slot(const Value& value, Slot::Home home, bool on_accelerator = false) {
    program_.slots.push_back(
        {.home = home,
         .is_tensor = value.type().is_tensor(),
         .dtype = value.dtype(),
         .shape = formulas_.add(value.shape()),
         .bytes = formulas_.add(product(value.shape()) * byte_size(value.dtype())),
         .on_accelerator = on_accelerator});
    return static_cast<SlotId>(program_.slots.size() - 1);
  }

  /// A slot for a step to write. An accelerator has no arena, since it limits the size of a buffer.
  SlotId add_writable(const Value& value, bool on_accelerator) {
    return add_slot(value, on_accelerator ? Slot::Home::Heap : Slot::Home::Arena, on_accelerator);
  }

  /// Slots for values that arrive whole, and whose shapes set `symbols`.
  std::vector<SlotId> add_given(const std::vector<Value>& values, const std::vector<Dim>& symbols) {
    DimMap<bool> unset;
    for (const Dim& symbol : symbols) unset.emplace(symbol, true);
    return map_to_vector(values, [&](const Value& value) {
      const SlotId id = slots_[value] = add_slot(value, Slot::Home::Given);
      for (uint32_t axis = 0; axis < value.rank(); ++axis) {
        if (unset.erase(value.shape()[axis]) > 0) program_.slots[id].symbol_axes.push_back(axis);
      }
      return id;
    });
  }

  int64_t offset_among_weights(const Value& value) {
    const auto [entry, is_new] = weight_offsets_.emplace(value, plan_.weight_bytes);
    if (!is_new) return entry->second;
    plan_.weights.push_back({value, plan_.weight_bytes});
    const int64_t bytes = plan_.weights.back().bytes();
    if (bytes > kLargestBlock - plan_.weight_bytes)
      unsupported("the model's constants are too large");
    plan_.weight_bytes += round_up(bytes, kAlignment);
    return entry->second;
  }

  /// A value without a slot is a constant, or is about to be written by a kernel: it gets one in
  /// the memory that is asked for. Any other stays where it was made.
  SlotId slot_of(const Value& value, bool on_accelerator = false) {
    if (!value) return kNoSlot;
    ValueMap<SlotId>& slots = value.is_constant() && on_accelerator ? uploaded_weights_ : slots_;
    if (const auto known = slots.find(value); known != slots.end()) return known->second;
    if (!value.is_constant()) return slots[value] = add_writable(value, on_accelerator);
    if (const Value twin = twins_.eldest(value); twin != value)
      return slot_of(twin, on_accelerator);
    const SlotId id = slots[value] = add_slot(value, Slot::Home::Weights, on_accelerator);
    program_.slots[id].offset = offset_among_weights(value);
    return id;
  }

  std::vector<SlotId> slots_of(const std::vector<Value>& values) {
    return map_to_vector(values, [&](const Value& value) { return slot_of(value); });
  }

  /// Slots for `values` in one memory. Those that were made in the other are copied, once.
  std::vector<SlotId> fetch(const std::vector<Value>& values, bool on_accelerator,
                            const std::vector<std::string>& origins, OpenBlock& open) {
    return map_to_vector(values, [&](const Value& value) {
      const SlotId id = slot_of(value, on_accelerator);
      if (id == kNoSlot || program_.slots[id].on_accelerator == on_accelerator) return id;
      const auto [copy, is_new] = open.copies.try_emplace(value);
      if (!is_new) return copy->second;
      copy->second = add_writable(value, on_accelerator);
      open.add({.action = CopyStep{on_accelerator},
                .inputs = {id},
                .outputs = {copy->second},
                .origins = origins},
               {id});
      return copy->second;
    });
  }

  void add_alias(const Value& value, const Value& source) {
    SlotId base = slot_of(source);
    if (program_.slots[base].home == Slot::Home::Alias) base = program_.slots[base].base;
    const SlotId id = slots_[value] =
        add_slot(value, Slot::Home::Alias, program_.slots[base].on_accelerator);
    program_.slots[id].base = base;
  }

  void add_node(const Node& node, OpenBlock& open) {
    if (const auto* check = node.as<Check>()) {
      open.block.segments.back().checks.push_back({formulas_.add(check->condition), check->message,
                                                   formulas_.add(check->shown), node.origins,
                                                   check->is_assumption});
      program_.has_assumptions |= check->is_assumption;
      return;
    }
    const auto* compute = node.as<Compute>();
    if (const auto source = compute == nullptr ? std::nullopt : reshape_source(*compute)) {
      return add_alias(compute->output(), *source);
    }
    Step step{.origins = node.origins};
    if (compute != nullptr || node.as<Strip>() != nullptr) {
      set_kernel(step, compute != nullptr ? Strip{.stages = {*compute}} : *node.as<Strip>(), node,
                 open);
    } else {
      step.inputs = fetch(node.inputs, /*on_accelerator=*/false, node.origins, open);
      set_action(step, node);
      step.outputs = add_given(node.outputs, node.symbols);
    }
    std::vector<SlotId> used = step.inputs;
    if (!node.bodies.empty()) append(used, slots_of(node.reads()));
    open.add(std::move(step), std::move(used));
  }

  void set_kernel(Step& step, const Strip& strip, const Node& node, OpenBlock& open) {
    const Place place = places_.of(node);
    std::vector<Kernel>& kernels = kernels_on(plan_, place);
    KernelCall call = extract_kernel(strip);
    const auto [entry, is_new] = known_kernels_[place].try_emplace(call.kernel.text);
    auto& [number, launch] = entry->second;
    if (is_new) {
      number = static_cast<uint32_t>(kernels.size());
      launch = launch_(place, call.kernel);
      kernels_on(program_, place).push_back(kernel_symbol(call.kernel, kernel_count_++));
      kernels.push_back(std::move(call.kernel));
    }
    DimMap<Dim> arguments;
    for (size_t i = 0; i < call.parameters.size(); ++i)
      arguments.emplace(kernels[number].parameters[i], call.parameters[i]);
    step.inputs = fetch(call.buffers, place == Place::Accelerator, node.origins, open);
    step.outputs = slots_of(node.writes());
    const auto here = [&](const Dim& size) { return formulas_.add(substitute(size, arguments)); };
    const auto to_fault = [&](const Requirement& requirement) {
      return Fault{requirement.message, formulas_.add(requirement.bounds)};
    };
    step.action = KernelStep{.kernel = number,
                             .parameters = formulas_.add(call.parameters),
                             .tasks = here(launch.tasks),
                             .scratch_bytes = here(launch.scratch_bytes),
                             .flops = formulas_.add(node.flops),
                             .faults = map_to_vector(call.faults, to_fault),
                             .place = place,
                             .steps = here(launch.steps),
                             .parts = map_to_vector(launch.parts, here),
                             .shared_bytes = here(launch.shared_bytes)};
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
        append(registers, concatenated(call->parts, {call->steps, call->shared_bytes}));
        for (const Fault& fault : call->faults) append(registers, fault.bounds);
      }
    }
    return registers;
  }

  struct KnownKernel {
    uint32_t number;
    Launch launch;
  };

  const Places& places_;
  Launcher launch_;
  Plan plan_;
  Program& program_ = plan_.program;
  FormulaWriter formulas_{program_.formulas};
  ValueMap<SlotId> slots_;
  Twins twins_;
  ValueMap<SlotId> uploaded_weights_;
  ValueMap<int64_t> weight_offsets_;
  std::map<Place, std::unordered_map<std::string, KnownKernel>> known_kernels_;  // By text.
  size_t kernel_count_ = 0;
};

}  // namespace

Plan make_plan(const Graph& graph, const Places& places, Launcher launch) {
  Planner planner(places, launch);
  planner.add_block(graph);
  return planner.take();
}

Bytes pack_weights(std::vector<Weight> weights, int64_t bytes) {
  const std::shared_ptr<std::byte> block = allocate_pages(bytes);
  const auto pack = [&](Weight& weight) {
    evaluate_into(std::exchange(weight.value, {}), block.get() + weight.offset);
  };
  // A recipe that would keep one core busy alone gets all of them. Of the rest the largest go
  // first, so that the cores finish together.
  std::vector<Weight> rest;
  for (Weight& weight : weights) {
    const bool dominates =
        weight.value.recipe() != nullptr && weight.bytes() > bytes / (2 * usable_cores());
    dominates ? pack(weight) : rest.push_back(std::move(weight));
  }
  std::ranges::sort(rest, std::greater(), &Weight::bytes);
  parallel_jobs(rest.size(), [&](size_t i) { pack(rest[i]); });
  return {block, bytes};
}

}  // namespace oj
