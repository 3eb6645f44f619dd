#include "core/compile/compiler.h"

#include <array>

#include "core/compile/placement_report.h"
#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/passes/find_appends.h"
#include "core/passes/passes.h"
#include "core/passes/row_independence.h"

namespace oj {

Assumptions assumptions_of(const Options& options) {
  return {.input_shapes = options.input_shapes,
          .dim_values = options.dim_values,
          .leading_sizes = options.leading_sizes,
          .dim_names = options.dim_names};
}

std::vector<std::string> Compiler::fingerprint(const Options& options) {
  return concatenated({format("winograd={} f16={} bf16={}", options.winograd, options.f16_weights,
                              options.bf16_products),
                       format("nesting={} nodes={} folded={}", options.limits.nesting,
                              options.limits.nodes, options.limits.folded_bytes),
                       options.triple},
                      options.skipped_passes);
}

Compiler::PlacedModel Compiler::place(std::unique_ptr<ModelFile> file,
                                      const Assumptions& assumptions) const {
  PlacedModel model{import_model(*file, assumptions, options_.limits)};
  file.reset();
  remove_dead(model.graph);
  model.placement = place_operators(model.graph, model.nameless_nodes, policy_);
  return model;
}

void Compiler::run_passes(PlacedModel& model) const {
  if (!target_) {
    model.places.usual = Place::Interpreter;
    return verify(model.graph);
  }
  const PassOptions settings{*target_, options_.winograd, options_.skipped_passes,
                             options_.f16_weights, options_.bf16_products};
  if (model.placement.is_all_on(Place::Cpu)) {
    model.signature.appends = find_appends(model.graph, model.signature.inputs.size());
    optimize(model.graph, settings);
  } else {
    const auto place_of = [&](const Node& node) { return model.placement.of(node); };
    model.places = optimize_islands(model.graph, place_of, settings);
  }
  verify(model.graph);
}

Launch Compiler::launch(Place where, const Kernel& kernel) const {
  if (where == Place::Accelerator) return policy_.accelerator->launch(kernel);
  return (where == Place::Cpu ? backend_ : *find_backend("interpreter")).launch(kernel, target_);
}

std::string Compiler::accelerator_source(const Plan& plan) const {
  if (plan.accelerator_kernels.empty()) return "";
  return policy_.accelerator->source(plan.accelerator_kernels, plan.program.accelerator_kernels);
}

Plan Compiler::plan(PlacedModel model) const {
  Plan plan = make_plan(model.graph, model.places,
                        [&](Place where, const Kernel& kernel) { return launch(where, kernel); });
  plan.program.placement = std::move(model.placement.operators);
  plan.program.signature = std::move(model.signature);
  plan.program.strings = std::move(model.strings);
  plan.program.nameless_nodes = std::move(model.nameless_nodes);
  plan.program.has_demands = model.has_demands;
  // An attribute may still lie in the model's file, which a session must never read again.
  for (RoutineCall& call : plan.program.routines) {
    for (auto& [name, tensor] : call.attributes) {
      if (tensor) tensor = tensor.clone();
    }
  }
  return plan;
}

Plan Compiler::plan(ModelSource& source, const Assumptions& assumptions) const {
  PlacedModel model = place(source.parse(), assumptions);
  run_passes(model);
  return plan(std::move(model));
}

CompiledModel Compiler::compile(std::unique_ptr<ModelFile> file, const Assumptions& assumptions,
                                SessionStats& stats) const {
  if (!options_.triple.empty())
    unsupported("code for {} can be inspected, but not run", options_.triple);
  PhaseTimer timer(stats);
  PlacedModel placed = place(std::move(file), assumptions);
  timer.lap("import");
  run_passes(placed);
  timer.lap("optimize");
  Plan planned = plan(std::move(placed));
  timer.lap("plan");
  CompiledModel model{.interpreted_kernels = std::move(planned.interpreted_kernels)};
  Artifact& artifact = model.artifact;
  artifact.accelerator_code.source = accelerator_source(planned);
  artifact.program = std::move(planned.program);
  if (!planned.accelerator_kernels.empty()) model.accelerator = policy_.accelerator->load(artifact);
  stats.kernels_compiled +=
      std::ssize(planned.accelerator_kernels) +
      static_cast<int64_t>(backend_.compile(planned.kernels, target_, artifact));
  timer.lap("compile");
  artifact.weights = pack_weights(std::move(planned.weights), planned.weight_bytes);
  timer.lap("pack");
  return model;
}

std::string Compiler::dump(ModelSource& source, std::string_view stage) const {
  constexpr std::array<std::string_view, 7> kStages{"graph", "placement", "program", "llvm",
                                                    "asm",   "opencl",    "rows"};
  if (!contains(kStages, stage))
    invalid_input("there is no stage '{}'; the stages are {}", stage, join(kStages));
  PlacedModel model = place(source.parse(), assumptions_of(options_));
  if (stage == "rows") return format("[{}]", join(independent_outputs(model.graph)));
  const Program outline{.nameless_nodes = model.nameless_nodes,
                        .has_demands = model.has_demands,
                        .placement = model.placement.operators};
  report_placement(outline, policy_, options_);
  if (stage == "placement") return placement_as_json(outline.placement);
  run_passes(model);
  if (stage == "graph") return to_string(model.graph);
  const Plan planned = plan(std::move(model));
  if (stage == "program") return to_string(planned.program);
  if (stage != "opencl") return backend_.disassemble(planned.kernels, target_, stage);
  if (planned.accelerator_kernels.empty())
    invalid_input("no kernel of this model is placed on the back end OPENCL");
  return accelerator_source(planned);
}

}  // namespace oj
