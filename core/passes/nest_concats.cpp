#include "core/passes/passes.h"

namespace oj {

void nest_concats(Graph& graph) {
  struct Joined {
    size_t axis;
    std::vector<Value> parts;
    Value whole;
  };
  ValueMap<Joined> latest;  // By first part.
  for (Node& node : graph.nodes) {
    const auto* concat = node.as<Concat>();
    if (concat == nullptr) continue;
    Joined& earlier = latest[node.inputs.front()];
    Joined current{concat->axis, node.inputs, node.outputs.front()};
    const bool extends = earlier.whole && earlier.axis == current.axis &&
                         subrange(current.parts, 0, earlier.parts.size()) == earlier.parts;
    if (extends)
      node.inputs = concatenated({earlier.whole}, subrange(current.parts, earlier.parts.size()));
    earlier = std::move(current);
  }
}

}  // namespace oj
