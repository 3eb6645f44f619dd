#include "core/session/compiler.h"

#include "core/ir/print.h"
#include "core/ir/verify.h"
#include "core/passes/passes.h"
#include "core/runtime/float_mode.h"

namespace oj {

void PhaseTimer::lap(const char* phase) {
  const auto now = std::chrono::steady_clock::now();
  stats_.load_seconds.emplace_back(phase, std::chrono::duration<double>(now - last_).count());
  last_ = now;
}

Compiler::Compiler(const ModelLocation& location, const Options& options)
    : options_(options),
      backend_(find_backend(options.backend)),
      target_(backend_->target(options.cpu)),
      source_(location, options.base_dir) {}

Assumptions Compiler::assumptions() const {
  return {.input_shapes = options_.input_shapes, .dim_values = options_.dim_values};
}

ImportedModel Compiler::lower(const Assumptions& assumptions, PhaseTimer& timer) const {
  const std::unique_ptr<ModelFile> file = source_.parse();
  timer.lap("parse");
  ImportedModel model = import_model(*file, assumptions);
  remove_dead(model.graph);
  timer.lap("import");
  if (target_) optimize(model.graph, {*target_, options_.winograd, options_.skipped_passes});
  verify(model.graph);
  timer.lap("optimize");
  return model;
}

Plan Compiler::plan(ImportedModel model) const {
  Plan plan = make_plan(model.graph,
                        [&](const Kernel& kernel) { return backend_->launch(kernel, target_); });
  plan.program.signature = std::move(model.signature);
  plan.program.strings = std::move(model.strings);
  plan.program.has_demands = model.has_demands;
  return plan;
}

std::shared_ptr<const Executor> Compiler::build(const Assumptions& assumptions,
                                                SessionStats& stats) const {
  const DefaultFloatMode float_mode;
  PhaseTimer timer(stats);
  Plan planned = plan(lower(assumptions, timer));
  timer.lap("plan");
  Artifact artifact{.program = std::move(planned.program)};
  stats.kernels_compiled +=
      static_cast<int64_t>(backend_->compile(planned.kernels, target_, artifact));
  timer.lap("compile");
  artifact.weights = pack_weights(planned);
  timer.lap("pack");
  std::unique_ptr<Device> device = backend_->load(artifact, std::move(planned.kernels));
  auto executor = std::make_shared<const Executor>(std::move(artifact), std::move(device));
  timer.lap("link");
  return executor;
}

std::string Compiler::dump(std::string_view stage) const {
  if (stage != "graph" && stage != "program" && stage != "llvm" && stage != "asm") {
    invalid_input("there is no stage '{}'; the stages are graph, program, llvm and asm", stage);
  }
  SessionStats unused;
  PhaseTimer timer(unused);
  ImportedModel model = lower(assumptions(), timer);
  if (stage == "graph") return to_string(model.graph);
  const Plan planned = plan(std::move(model));
  if (stage == "program") return to_string(planned.program);
  return backend_->disassemble(planned.kernels, target_, stage);
}

}  // namespace oj
