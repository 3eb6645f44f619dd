#include "core/schedule/schedule.h"

#include <map>

#include "core/schedule/cases.h"
#include "core/schedule/concats.h"
#include "core/schedule/lifetimes.h"
#include "core/schedule/slot_table.h"

namespace oj {
namespace {

using Memories = std::vector<BackendId>;

/// A block that is being scheduled.
struct OpenBlock {
  Block block;
  BlockUses uses;
  std::map<std::pair<SlotId, BackendId>, SlotId> copies;  ///< Of slots, in other memories.

  void add(Step step, std::vector<SlotId> used) {
    uses.by_step.push_back(std::move(used));
    block.segments.back().steps.push_back(std::move(step));
  }
};

/// Whether `node` reads `past` only where it then stores to the buffer that extends it.
bool updates_in_place(const Node& node, const Value& past) {
  const auto* compute = node.as<Compute>();
  const Extension* extension = compute == nullptr ? nullptr : compute->output().extension();
  if (extension == nullptr || extension->past != past) return false;
  const auto is_here = [](const Expr& read, const Dim& written) { return read.index() == written; };
  return std::ranges::all_of(compute->loads(), [&](const Expr& load) {
    return load->source != past ||
           std::ranges::equal(coordinates_of(load), compute->stores.front().coordinates, is_here);
  });
}

/// Whether its size in bytes is known, as a copy between memories requires. An unranked tensor's is
/// not.
bool has_size(const Value& value) { return value.type().is_tensor(); }

class Scheduler {
 public:
  Scheduler(const Assignment& assignment, std::vector<BackendKernels> backends, KernelPlanner plan)
      : assignment_(assignment), plan_(plan), known_kernels_(backends.size()) {
    schedule_.kernels.resize(backends.size());
    program_.backends = std::move(backends);
  }

  /// The model's inputs and outputs are in the host's memory, unless they grow.
  Schedule run(const Graph& graph) && {
    ValueMap<BackendId> growing;
    find_growing(graph, growing);
    add_block(graph,
              map_to_vector(graph.parameters, [&](const Value& value) { return growing[value]; }),
              Memories(graph.results.size(), kHostMemory));
    mark_crossings(program_);
    if (graph.last_positions) program_.last_positions = formulas_.add(*graph.last_positions);
    return std::move(schedule_);
  }

 private:
  BackendId memory_of(BackendId backend) const {
    return program_.backends[backend].is_accelerator ? backend : kHostMemory;
  }

  /// Notes for each past the memory in which it is extended.
  void find_growing(const Graph& graph, ValueMap<BackendId>& memories) const {
    for (const Node& node : graph.nodes) {
      for (const Graph& body : node.bodies) find_growing(body, memories);
      for (const Value& value : node.writes()) {
        if (value.extension()) memories[value.extension()->past] = memory_of(assignment_.of(node));
      }
    }
  }

  /// For each result of `graph`, the memory in which one of its own kernels makes it; else the
  /// host's.
  Memories memories_of_results(const Graph& graph) const {
    ValueMap<BackendId> made_in;
    for (const Node& node : assignment_.is_uniform() ? std::span<const Node>() : graph.nodes) {
      const auto* compute = node.as<Compute>();
      const auto source = compute == nullptr ? std::nullopt : reshape_source(*compute);
      for (const Value& value : needs_backend(node) ? node.writes() : std::vector<Value>()) {
        const BackendId memory = source ? made_in[*source] : memory_of(assignment_.of(node));
        made_in[value] = value.extension() ? kHostMemory : memory;
      }
    }
    return map_to_vector(graph.results, [&](const Value& result) { return made_in[result]; });
  }

  BlockId add_block(const Graph& graph, const Memories& of_parameters, const Memories& of_results) {
    const auto id = static_cast<BlockId>(program_.blocks.size());
    program_.blocks.emplace_back();
    OpenBlock open{.uses = {.first_own_slot = slots_.size()}};
    Block& block = open.block;
    block = {.parameters = slots_.add_given(graph.parameters, graph.symbols, of_parameters),
             .segments = {{}}};
    const std::vector<Node> nodes = resolve_concats(graph, assignment_);
    KernelExtractor kernels(nodes);
    for (const Node& node : nodes) {
      add_node(node, kernels.next(), open);
      if (node.is_barrier()) block.segments.emplace_back();
    }
    for (size_t i = 0; i < graph.results.size(); ++i) {
      const Value& result = graph.results[i];
      block.results.push_back(result.extension() ? slots_.of(result)
                                                 : fetch(result, of_results[i], {}, open));
    }
    assign_lifetimes(program_.slots, block, open.uses, /*is_main=*/id == 0);
    for (Segment& segment : block.segments) {
      std::vector<Register> needed;
      for (const SizeCheck& check : segment.checks) add_registers(check, needed);
      for (const Step& step : segment.steps) add_registers(program_, step, needed);
      for (const SlotId result :
           &segment == &block.segments.back() ? block.results : std::vector<SlotId>())
        add_registers(program_, result, needed);
      formulas_.schedule(std::move(needed), segment);
    }
    program_.blocks[id] = std::move(block);
    return id;
  }

  std::vector<NodeId> ids_of(const std::vector<Origin>& origins) {
    return map_to_vector(origins, [&](const Origin& origin) {
      const auto [id, is_new] = node_ids_.emplace(origin.id(), program_.nodes.size());
      if (is_new) program_.nodes.push_back(origin.node());
      return id->second;
    });
  }

  /// A slot for `value` in `memory`. If it was made in another, it is copied, once.
  SlotId fetch(const Value& value, BackendId memory, const std::vector<NodeId>& origins,
               OpenBlock& open) {
    const SlotId id = slots_.of(value, memory);
    if (id == kNoSlot || slots_[id].memory == memory) return id;
    const auto [copy, is_new] = open.copies.try_emplace({id, memory});
    if (!is_new) return copy->second;
    copy->second = slots_.add_copy(value, memory);
    open.add({.action = CopyStep{}, .inputs = {id}, .outputs = {copy->second}, .origins = origins},
             {id});
    return copy->second;
  }

  void add_node(const Node& node, std::vector<Case> cases, OpenBlock& open) {
    if (const auto* check = node.as<Check>()) {
      open.block.segments.back().checks.push_back({formulas_.add(check->condition), check->message,
                                                   formulas_.add(check->shown),
                                                   ids_of(node.origins), check->is_assumption});
      program_.has_assumptions |= check->is_assumption;
      return;
    }
    const auto* compute = node.as<Compute>();
    if (const auto source = compute == nullptr ? std::nullopt : reshape_source(*compute))
      return slots_.add_alias(compute->output(), *source);
    Step step{.origins = ids_of(node.origins)};
    if (!node.stages().empty()) {
      set_kernel(step, std::move(cases), node, open);
    } else {
      set_host_action(step, node, open);
    }
    std::vector<SlotId> used = step.inputs;
    for (const Value& value : node.bodies.empty() ? std::vector<Value>() : node.reads()) {
      if (!value.is_constant()) used.push_back(slots_.of(value));
    }
    open.add(std::move(step), std::move(used));
  }

  /// Adds the step that gives the growing buffer `value` the rows that it keeps of its past.
  void start_growing(const Value& value, BackendId memory, const Step& writer, OpenBlock& open) {
    const SlotId past = slots_.of(value.extension()->past);
    const SlotId id = slots_.of(value, memory);
    open.block.segments.back().growing.push_back(id);
    open.add({.action = GrowStep{}, .inputs = {past}, .outputs = {id}, .origins = writer.origins},
             {past});
    extensions_[value.extension()->past].push_back(id);
  }

  void set_kernel(Step& step, std::vector<Case> cases, const Node& node, OpenBlock& open) {
    KernelStep action{.backend = assignment_.of(node), .flops = formulas_.add(node.flops)};
    const BackendId memory = memory_of(action.backend);
    const std::vector<Value> writes = node.writes();
    for (const Value& value : writes) {
      if (value.extension()) start_growing(value, memory, step, open);
    }
    for (auto& [condition, call] : cases) {
      KernelLaunch& launch = action.launches.emplace_back(add_launch(action.backend, call));
      launch.condition = formulas_.add(condition);
      for (const Value& buffer : call.buffers) {
        const SlotId id = launch.buffers.emplace_back(fetch(buffer, memory, step.origins, open));
        if (!contains(step.inputs, id)) step.inputs.push_back(id);
        if (!extensions_.contains(buffer) || updates_in_place(node, buffer)) continue;
        for (const SlotId present : extensions_[buffer])
          slots_[present].growth.value().may_overwrite = false;
      }
    }
    step.outputs =
        map_to_vector(writes, [&](const Value& value) { return slots_.of(value, memory); });
    step.action = std::move(action);
  }

  /// A launch without its buffers. Calls whose kernels have the same text share the first one's.
  KernelLaunch add_launch(BackendId backend, KernelCall& call) {
    std::vector<Kernel>& kernels = schedule_.kernels[backend];
    const auto [entry, is_new] = known_kernels_[backend].try_emplace(call.kernel.text);
    auto& [number, launch] = entry->second;
    if (is_new) {
      number = static_cast<uint32_t>(kernels.size());
      launch = plan_(backend, call.kernel);
      program_.backends[backend].kernels.push_back(
          {kernel_symbol(call.kernel, kernel_count_++), launch.plan});
      kernels.push_back(std::move(call.kernel));
    }
    DimMap<Dim> arguments;
    for (size_t i = 0; i < call.parameters.size(); ++i)
      arguments.emplace(kernels[number].parameters[i], call.parameters[i]);
    const auto here = [&](const Dim& size) { return formulas_.add(substitute(size, arguments)); };
    const auto to_fault = [&](const Requirement& requirement) {
      return Fault{requirement.message, formulas_.add(requirement.bounds)};
    };
    return {.kernel = number,
            .parameters = formulas_.add(call.parameters),
            .tasks = here(launch.tasks),
            .grain = here(launch.grain),
            .scratch_bytes = here(launch.scratch_bytes),
            .faults = map_to_vector(call.faults, to_fault),
            .largest_index = here(launch.largest_index),
            .steps = here(launch.steps),
            .parts = map_to_vector(launch.parts, here),
            .shared_bytes = here(launch.shared_bytes)};
  }

  /// Control flow runs on the host, but the values that pass through it stay on a device if its
  /// kernels make them there: a loop's carried values, and the results that both branches make.
  void set_host_action(Step& step, const Node& node, OpenBlock& open) {
    constexpr size_t kFirstCarried = 2;  // Among a Loop's inputs.
    Memories of_inputs(node.inputs.size(), kHostMemory);
    Memories of_results = node.bodies.empty() ? Memories() : memories_of_results(node.bodies[0]);
    Memories of_outputs;
    if (node.as<Loop>() != nullptr) {
      const size_t carried = node.inputs.size() - kFirstCarried;
      of_outputs = subrange(of_results, 1, 1 + carried);
      for (size_t i = 0; i < of_outputs.size(); ++i) {
        if (!has_size(node.bodies[0].parameters[kFirstCarried + i]) || !has_size(node.outputs[i]))
          of_outputs[i] = kHostMemory;
      }
      std::ranges::copy(of_outputs, of_inputs.begin() + kFirstCarried);
      of_results = concatenated({kHostMemory}, of_outputs);
      of_results.resize(node.bodies[0].results.size(), kHostMemory);
    } else if (node.as<If>() != nullptr) {
      const Memories other = memories_of_results(node.bodies[1]);
      of_results.resize(node.outputs.size(), kHostMemory);
      for (size_t i = 0; i < of_results.size(); ++i) {
        if (i >= other.size() || other[i] != of_results[i] || !has_size(node.outputs[i]))
          of_results[i] = kHostMemory;
      }
      of_outputs = of_results;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const SlotId id =
          step.inputs.emplace_back(fetch(node.inputs[i], of_inputs[i], step.origins, open));
      // A slice of a device's arena cannot be passed as a tensor.
      if (of_inputs[i] != kHostMemory && slots_[slots_.storage_of(id)].home == Slot::Home::Arena)
        slots_[slots_.storage_of(id)].home = Slot::Home::Heap;
    }

    if (const auto* call = node.as<Call>()) {
      step.action = RoutineStep{static_cast<uint32_t>(program_.routines.size())};
      program_.routines.push_back({call->routine, call->attributes});
    } else if (const auto* demand = node.as<Demand>()) {
      step.action = DemandStep{demand->site, demand->assumed};
    } else if (node.as<Read>() != nullptr) {
      step.action = ReadStep{formulas_.add(node.symbols)};
    } else if (node.as<If>() != nullptr) {
      step.action = IfStep{add_block(node.bodies[0], {}, of_results),
                           add_block(node.bodies[1], {}, of_results)};
    } else {
      step.action = LoopStep{add_block(node.bodies[0], of_inputs, of_results)};
    }
    step.outputs = slots_.add_given(node.outputs, node.symbols, of_outputs);
  }

  struct KnownKernel {
    uint32_t number;
    Launch launch;
  };

  const Assignment& assignment_;
  KernelPlanner plan_;
  Schedule schedule_;
  Program& program_ = schedule_.program;
  FormulaWriter formulas_{program_.formulas};
  SlotTable slots_{schedule_, formulas_};
  std::unordered_map<NodeId, NodeId> node_ids_;  // The program's, by the model's.
  ValueMap<std::vector<SlotId>> extensions_;     // The Growing slots so far, by their past.
  std::vector<std::unordered_map<std::string, KnownKernel>>
      known_kernels_;  // By back end and text.
  size_t kernel_count_ = 0;
};

}  // namespace

Schedule make_schedule(const Graph& graph, const Assignment& assignment,
                       std::vector<BackendKernels> backends, KernelPlanner plan) {
  return Scheduler(assignment, std::move(backends), plan).run(graph);
}

}  // namespace oj
