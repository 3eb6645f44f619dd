#pragma once

#include <string>
#include <vector>

#include "core/base/memory.h"
#include "core/base/tensor.h"

namespace onnx {
class GraphProto;
}  // namespace onnx

namespace oj {

/// New data for an initialiser: its strings, or else a file of external data with `raw_data_of` it.
struct NewInitializer {
  std::string name;
  DType dtype;
  Extents shape;
  bool is_required;
  std::string location;
  std::vector<std::string> strings;
};

/// The elements of a numeric tensor as a file holds them. They may share its memory.
Bytes raw_data_of(const Tensor& tensor);

/// Applies `replacements` to the initialisers and the Constant nodes of `graph` and its sub-graphs.
/// Throws InvalidInput if a type or a shape differs, or a required name is missing.
void replace_initializers(onnx::GraphProto& graph, const std::vector<NewInitializer>& replacements);

}  // namespace oj
