#pragma once

#include <cstdint>
#include <string>

namespace oj {

/// A node's position among those of its model, or among those that a Program lists.
using NodeId = uint32_t;

/// An ONNX node, as reports and placement rules know it. Nodes with the same type and name count
/// as one.
struct SourceNode {
  std::string type;  ///< "Conv".
  std::string name;  ///< That of its first output, if it has none.
  bool is_nameless = false;

  auto operator<=>(const SourceNode&) const = default;
};

/// "Conv 'stem'".
inline std::string to_string(const SourceNode& node) { return node.type + " '" + node.name + "'"; }

/// Where one ONNX node runs.
struct PlacedNode {
  SourceNode node;
  std::string backend;
  bool is_accelerated = false;
  std::string reason;  ///< Why that is not the session's back end; else empty.
};

}  // namespace oj
