#include "core/compile/compiler.h"

#include <atomic>

#include "core/base/text.h"
#include "core/compile/islands.h"
#include "core/compile/placement_report.h"
#include "core/config/backend_names.h"
#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/lower/device/sorting.h"
#include "core/passes/grow_in_place.h"
#include "core/passes/passes.h"
#include "core/passes/row_independence.h"
#include "core/passes/trim_logits.h"
#include "core/runtime/thread_pool.h"

namespace oj {

Assumptions assumptions_of(const CodeOptions& options) {
  return {.input_shapes = options.input_shapes,
          .dim_values = options.dim_values,
          .leading_sizes = options.leading_sizes,
          .dim_names = options.dim_names};
}

// The front end leaves the other cores idle. Half allows for weights that are packed into less.
Compiler::Compiler(const CodeOptions& options, PlacementPolicy policy, int64_t weight_bytes)
    : options_(options),
      policy_(std::move(policy)),
      pages_(usable_cores() > 1 ? weight_bytes / 2 : 0) {}

Compiler::PlacedModel Compiler::place(std::unique_ptr<ModelFile> file,
                                      const Assumptions& assumptions) const {
  PlacedModel model{import_model(*file, assumptions, options_)};
  file.reset();
  remove_dead(model.graph);
  model.placement = place_nodes(model.graph, policy_);
  return model;
}

void Compiler::optimize(PlacedModel& model) const {
  if (!policy_.may_compile()) {
    model.assignment.usual = kInterpreter;
    return verify(model.graph);
  }
  std::vector<std::vector<Pass>> passes;
  std::vector<Pass> all;
  for (const BackendRef& backend : policy_.backends)
    append(all, passes.emplace_back(backend->passes(options_)));
  check_skipped(all, options_.skipped_passes);
  // These change what the program takes and gives, so they come first and cannot be skipped.
  grow_in_place(model.graph, model.signature, options_.f16_cache);
  trim_logits(model.graph, model.signature);
  if (model.placement.is_all_on(kJit)) {
    run_passes(passes[kJit], model.graph, options_.skipped_passes, /*on_nested_graphs=*/true);
  } else {
    expand_routines(model.graph,
                    [&](const Node& node) { return model.placement.of(node) == kAccelerator; });
    model.assignment = optimize_islands(
        model.graph, [&](const Node& node) { return model.placement.of(node); },
        [&](Graph& island, BackendId backend) {
          run_passes(passes[backend], island, options_.skipped_passes, /*on_nested_graphs=*/false);
        });
  }
  verify(model.graph);
}

Schedule Compiler::schedule(PlacedModel model) const {
  const auto describe = [](const BackendRef& backend) {
    return BackendKernels{backend->name(), backend->is_accelerator()};
  };
  Schedule schedule = make_schedule(
      model.graph, model.assignment, map_to_vector(policy_.backends, describe),
      [&](BackendId id, Kernel& kernel) { return policy_.backends[id]->plan(kernel); });
  Program& program = schedule.program;
  program.placement = model.placement.report(policy_);
  program.signature = std::move(model.signature);
  program.strings = std::move(model.strings);
  program.has_demands = model.has_demands;
  // An attribute may still lie in the model's file, which a session must never read again.
  for (RoutineCall& call : program.routines) {
    for (auto& [name, tensor] : call.attributes) {
      if (tensor) tensor = tensor.clone();
    }
  }
  return schedule;
}

Schedule Compiler::schedule(std::unique_ptr<ModelFile> file, const Assumptions& assumptions,
                            SessionStats& stats) const {
  PhaseTimer timer(stats);
  PlacedModel model = place(std::move(file), assumptions);
  timer.lap("import");
  optimize(model);
  timer.lap("optimize");
  Schedule result = schedule(std::move(model));
  timer.lap("schedule");
  return result;
}

Packer Compiler::packer(std::vector<Value> weights, Packer::Observer on_packed) const {
  return {std::move(weights), policy_.may_compile() ? jit().open("", "") : interpreter_backend(),
          pages_, std::move(on_packed)};
}

std::vector<Code> Compiler::generate(const Schedule& schedule, Packer& packer,
                                     SessionStats& stats) const {
  PhaseTimer timer(stats);
  std::vector<Code> code(policy_.backends.size());
  // Packing comes last, since its jobs are short and so end together.
  std::vector<Job> jobs{[&] { packer.prepare(); }};
  for (size_t id = 0; id < code.size(); ++id) {
    const std::vector<Kernel>& kernels = schedule.kernels[id];
    if (kernels.empty()) continue;
    append(jobs,
           policy_.backends[id]->compile(kernels, schedule.program.backends[id].kernels, code[id]));
    if (id != kInterpreter) stats.kernels_compiled += std::ssize(kernels);
  }
  const size_t compile_jobs = jobs.size();
  append(jobs, packer.jobs());
  std::atomic<size_t> compiling = compile_jobs;
  parallel_jobs(jobs.size(), [&](size_t job) {
    jobs[job]();
    if (job < compile_jobs && --compiling == 0) timer.lap("compile");
  });
  timer.lap("pack");
  return code;
}

std::string Compiler::dump(std::unique_ptr<ModelFile> file, std::string_view stage,
                           FunctionRef<void(const Program&)> report) const {
  // An accelerator's source goes by the name of its back end.
  std::vector<std::string> stages{"graph", "placement", "program", "rows"};
  append(stages, policy_.backends[kJit]->text_forms());
  std::ranges::copy_if(backend_names(), std::back_inserter(stages), is_accelerator_name);
  if (!contains(stages, stage))
    invalid_input("there is no stage '{}'; the stages are {}", stage, join(stages));

  PlacedModel model = place(std::move(file), assumptions_of(options_));
  if (stage == "rows") return format("[{}]", join(independent_outputs(model.graph)));
  const Program outline{.placement = model.placement.report(policy_),
                        .has_demands = model.has_demands};
  report(outline);
  if (stage == "placement") return placement_as_json(outline.placement);
  optimize(model);
  if (stage == "graph") return to_string(model.graph);
  const Schedule scheduled = schedule(std::move(model));
  if (stage == "program") return to_string(scheduled.program);
  const BackendId id = is_accelerator_name(stage) ? kAccelerator : kJit;
  if (id == kJit && !policy_.may_compile()) invalid_input("the interpreter generates no code");
  if (id == kAccelerator && !scheduled.program.uses_accelerator())
    invalid_input("no kernel of this model is placed on the back end {}", upper_case(stage));
  return policy_.backends[id]->code_text(scheduled.kernels[id],
                                         scheduled.program.backends[id].kernels, stage);
}

}  // namespace oj
