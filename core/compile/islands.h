#pragma once

#include "core/passes/passes.h"

namespace oj {

/// What computes each value of a graph.
struct Places {
  Place usual = Place::Cpu;
  ValueMap<Place> exceptions;

  bool is_uniform() const { return exceptions.empty(); }

  Place of(const Value& value) const {
    const auto found = exceptions.find(value);
    return found == exceptions.end() ? usual : found->second;
  }

  /// Of a kernel or a Concat.
  Place of(const Node& node) const { return is_uniform() ? usual : of(node.writes().front()); }
};

/// Whether a node is a kernel or becomes some. All others are the host's work, wherever they stand.
inline bool needs_place(const Node& node) {
  return !node.stages().empty() || node.as<Concat>() != nullptr;
}

/// Cuts a graph and those within it into islands of one place, and optimises each as a graph of its
/// own. So no pass knows of places, and what crosses a border has the layout that ONNX gives it.
Places optimize_islands(Graph& graph, FunctionRef<Place(const Node&)> place_of,
                        const PassOptions& options);

}  // namespace oj
