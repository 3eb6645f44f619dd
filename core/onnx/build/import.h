#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/onnx/build/builder.h"
#include "core/onnx/file/model_file.h"
#include "core/runtime/limits.h"
#include "core/runtime/signature.h"

namespace oj {

/// In place of an input's position: all the inputs that have no hint of their own.
inline constexpr int64_t kAllInputs = -1;

/// What lowering may take for granted beyond the model itself.
struct Assumptions {
  std::map<std::string, Extents> input_shapes;  ///< -1 leaves an axis as the model has it.
  std::map<std::string, int64_t> dim_values;
  std::map<int64_t, Extents> leading_sizes;  ///< By an input's position; -1 makes an axis dynamic.
  std::map<int64_t, std::map<int64_t, std::string>> dim_names;  ///< By position and axis.
  bool equal_names_are_equal = true;
  std::vector<std::string> fed_initializers;
  Facts facts;

  bool operator==(const Assumptions&) const = default;
};

struct ImportedModel {
  Graph graph;
  Signature signature;
  std::vector<std::string> strings;  ///< By handle.
  std::vector<std::string> nameless_nodes;
  bool has_demands = false;
};

/// Lowers a model to primitives.
ImportedModel import_model(ModelFile& file, const Assumptions& assumptions, const Limits& limits);

}  // namespace oj
