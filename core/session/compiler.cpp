#include "core/session/compiler.h"

#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/passes/find_appends.h"
#include "core/passes/passes.h"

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
                       options.triple},
                      options.skipped_passes);
}

ImportedModel Compiler::lower(std::unique_ptr<ModelFile> file, const Assumptions& assumptions,
                              PhaseTimer& timer) const {
  ImportedModel model = import_model(*file, assumptions);
  file.reset();
  remove_dead(model.graph);
  timer.lap("import");
  if (target_) {
    model.signature.appends = find_appends(model.graph, model.signature.inputs.size());
    optimize(model.graph, {*target_, options_.winograd, options_.skipped_passes,
                           options_.f16_weights, options_.bf16_products});
  }
  verify(model.graph);
  timer.lap("optimize");
  return model;
}

Plan Compiler::plan(ImportedModel model) const {
  Plan plan = make_plan(model.graph,
                        [&](const Kernel& kernel) { return backend_.launch(kernel, target_); });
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
  SessionStats unused;
  PhaseTimer timer(unused);
  return plan(lower(source.parse(), assumptions, timer));
}

CompiledModel Compiler::compile(std::unique_ptr<ModelFile> file, const Assumptions& assumptions,
                                SessionStats& stats) const {
  if (!options_.triple.empty())
    unsupported("code for {} can be inspected, but not run", options_.triple);
  PhaseTimer timer(stats);
  Plan planned = plan(lower(std::move(file), assumptions, timer));
  timer.lap("plan");
  Artifact artifact{.program = std::move(planned.program)};
  stats.kernels_compiled +=
      static_cast<int64_t>(backend_.compile(planned.kernels, target_, artifact));
  timer.lap("compile");
  artifact.weights = pack_weights(planned);
  timer.lap("pack");
  return {std::move(artifact), std::move(planned.kernels)};
}

std::string Compiler::dump(ModelSource& source, std::string_view stage) const {
  if (stage != "graph" && stage != "program" && stage != "llvm" && stage != "asm") {
    invalid_input("there is no stage '{}'; the stages are graph, program, llvm and asm", stage);
  }
  SessionStats unused;
  PhaseTimer timer(unused);
  ImportedModel model = lower(source.parse(), assumptions_of(options_), timer);
  if (stage == "graph") return to_string(model.graph);
  const Plan planned = plan(std::move(model));
  if (stage == "program") return to_string(planned.program);
  return backend_.disassemble(planned.kernels, target_, stage);
}

}  // namespace oj
