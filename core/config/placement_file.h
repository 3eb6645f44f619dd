#pragma once

// onnx-mlir's device placement file:
//
//   {"device_placement": [{"device": "cpu", "node_type": "onnx.Gemm", "onnx_node_name": "fc.*"}]}

#include <span>
#include <string>
#include <vector>

#include "core/config/pattern.h"
#include "core/runtime/source_node.h"

namespace oj {

/// What onnx-mlir calls its accelerator. Here it stands for any.
inline constexpr const char* kAnyAccelerator = "nnpa";

struct PlacementRule {
  std::string device;  ///< A back end's name, kAnyAccelerator, or "" to leave it open.
  std::string type;    ///< These two as they were written.
  std::string name;
  Pattern type_pattern;
  Pattern name_pattern;
  std::string position;  ///< Its file, line and number, for messages.

  /// A nameless node answers to the empty name as well.
  bool matches(const SourceNode& node) const;
};

/// Throws InvalidInput, with the position of a fault.
std::vector<PlacementRule> read_placement_file(const std::string& path);

/// Writes a rule for each of `nodes` that matches it alone.
void write_placement_file(const std::string& path, std::span<const PlacedNode> nodes);

}  // namespace oj
