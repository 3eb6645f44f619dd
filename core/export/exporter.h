#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/compile/backend.h"
#include "core/export/abi/image.h"
#include "core/source/model_location.h"

namespace oj {

/// As oj_export_settings describes them.
struct ExportSettings {
  std::string output;
  std::string stage;
  std::string tag;
  bool is_portable = true;
  int threads = 1;
  std::string constants_output;
  int64_t small_constant_bytes = 0;
  int64_t most_embedded_bytes = 0;
  std::vector<std::string> assumed;
};

struct ImageContent {
  std::string tag;
  std::string input_signature;
  std::string output_signature;
  Manifest manifest;
};

/// The part of an export that needs LLVM.
class ObjectWriter {
 public:
  virtual ~ObjectWriter() = default;

  /// The back ends for the CPUs that the library has code for, the best first. They share one
  /// program and one packing, so the later ones follow the plans of the first.
  virtual std::vector<BackendRef> levels(const Options& options, bool is_portable) const = 0;

  /// An object file that is complete once `weight_bytes` of weights are appended to it; or its
  /// text, if `form` is "llvm" or "asm".
  virtual std::string write(const std::vector<BackendRef>& levels, std::span<const Kernel> kernels,
                            std::span<const KernelInfo> names, const ImageContent& image,
                            int64_t weight_bytes, std::string_view form) const = 0;
};

/// Writes the object file of a model, which needs only the runtime archive to become a library.
void export_model(const ModelLocation& model, const Options& chosen, const ExportSettings& settings,
                  const ObjectWriter& writer);

}  // namespace oj
