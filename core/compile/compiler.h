#pragma once

#include <memory>
#include <optional>

#include "core/compile/backend.h"
#include "core/compile/phase_timer.h"
#include "core/compile/placement.h"
#include "core/onnx/build/import.h"
#include "core/schedule/schedule.h"
#include "core/source/model_source.h"

namespace oj {

struct CompiledModel {
  Artifact artifact;
  std::vector<Kernel> interpreted_kernels;   ///< An artifact that has any cannot go to disk.
  std::unique_ptr<Accelerator> accelerator;  ///< Set if its code has been built already.
};

/// What the options say that lowering may assume.
Assumptions assumptions_of(const Options& options);

/// The way of a parsed model to an Artifact.
class Compiler {
 public:
  /// `backend` takes the nodes that `policy` puts on the CPU.
  Compiler(const Backend& backend, const Options& options, PlacementPolicy policy)
      : backend_(backend),
        options_(options),
        policy_(std::move(policy)),
        target_(backend.target(options.triple, options.cpu)) {}

  /// For a CPU that the options cannot name.
  Compiler(const Backend& backend, const Options& options, PlacementPolicy policy, Target target)
      : backend_(backend),
        options_(options),
        policy_(std::move(policy)),
        target_(std::move(target)) {}

  /// The options that it reads, the CPU aside, as texts for the key of the cache.
  static std::vector<std::string> fingerprint(const Options& options);

  /// Adds the kernels that it compiled and the time that it took to `stats`.
  CompiledModel compile(std::unique_ptr<ModelFile> file, const Assumptions& assumptions,
                        SessionStats& stats) const;

  /// All that precedes code generation and packing.
  Plan plan(ModelSource& source, const Assumptions& assumptions) const;

  std::string dump(ModelSource& source, std::string_view stage) const;

 private:
  struct PlacedModel : ImportedModel {
    Placement placement;  ///< Of its ONNX nodes.
    Places places;        ///< Of its values, once the passes have run.
  };

  PlacedModel place(std::unique_ptr<ModelFile> file, const Assumptions& assumptions) const;
  void run_passes(PlacedModel& model) const;
  Launch launch(Place where, const Kernel& kernel) const;
  Plan plan(PlacedModel model) const;
  std::string accelerator_source(const Plan& plan) const;

  const Backend& backend_;
  const Options& options_;
  PlacementPolicy policy_;
  std::optional<Target> target_;
};

}  // namespace oj
