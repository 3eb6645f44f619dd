#pragma once

#include <memory>

#include "core/compile/packer.h"
#include "core/compile/placement.h"
#include "core/compile/stats.h"
#include "core/onnx/build/import.h"
#include "core/schedule/schedule.h"

namespace oj {

/// What the options say that lowering may assume.
Assumptions assumptions_of(const CodeOptions& options);

/// The driver, which takes a parsed model to an Artifact.
class Compiler {
 public:
  /// `weight_bytes` is about how much it will have to pack, if that is known.
  Compiler(const CodeOptions& options, PlacementPolicy policy, int64_t weight_bytes = 0);

  /// All that precedes code generation and packing. Adds the time that it took to `stats`.
  Schedule schedule(std::unique_ptr<ModelFile> file, const Assumptions& assumptions,
                    SessionStats& stats) const;

  /// A packer for `weights`, with kernels for this machine whatever the target is.
  Packer packer(std::vector<Value> weights, Packer::Observer on_packed = {}) const;

  /// Generates the code of a schedule, while the cores that this leaves idle run `packer`.
  std::vector<Code> generate(const Schedule& schedule, Packer& packer, SessionStats& stats) const;

  /// One stage as text. `report` is shown the program's placement as soon as that is known.
  std::string dump(std::unique_ptr<ModelFile> file, std::string_view stage,
                   FunctionRef<void(const Program&)> report) const;

 private:
  struct PlacedModel : ImportedModel {
    Placement placement;    ///< Of its ONNX nodes.
    Assignment assignment;  ///< Of its values, once the passes have run.
  };

  PlacedModel place(std::unique_ptr<ModelFile> file, const Assumptions& assumptions) const;
  void optimize(PlacedModel& model) const;
  Schedule schedule(PlacedModel model) const;

  const CodeOptions& options_;
  PlacementPolicy policy_;
  mutable EarlyPages pages_;  // For the packer.
};

}  // namespace oj
