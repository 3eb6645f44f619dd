#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/config/options.h"
#include "core/onnx/build/builder.h"
#include "core/onnx/file/model_file.h"
#include "core/runtime/signature.h"

namespace oj {

/// In place of an input's position: all the inputs that have no hint of their own.
inline constexpr int64_t kAllInputs = -1;

/// What lowering may take for granted beyond the model itself.
struct Assumptions {
  ShapesByName input_shapes;
  SizesByName dim_values;
  ShapesByPosition leading_sizes;
  DimNamesByPosition dim_names;
  bool equal_names_are_equal = true;
  std::vector<std::string> fed_initializers;
  Facts facts;

  bool operator==(const Assumptions&) const = default;
};

struct ImportedModel {
  Graph graph;
  Signature signature;
  std::vector<std::string> strings;  ///< By handle.
  bool has_demands = false;
};

/// Lowers a model to primitives.
ImportedModel import_model(ModelFile& file, const Assumptions& assumptions,
                           const CodeOptions& options);

}  // namespace oj
