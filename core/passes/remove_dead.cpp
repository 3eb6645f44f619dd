#include "core/passes/passes.h"

namespace oj {

void remove_dead(Graph& graph) {
  ValueSet live(graph.results.begin(), graph.results.end());
  const auto is_live = [&](const Value& value) { return live.contains(value); };
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const bool may_stop =
        node->as<Check>() != nullptr || std::ranges::any_of(node->bodies, &Graph::stops);
    if (!may_stop && !node->is_barrier() && std::ranges::none_of(node->writes(), is_live) &&
        !graph.stops)
      continue;
    if (auto* compute = node->as<Compute>()) {
      std::erase_if(compute->stores, [&](const Store& store) { return !is_live(store.target); });
      if (compute->stores.empty()) continue;
    }
    for (Graph& body : node->bodies) remove_dead(body);
    for (const Value& value : node->reads()) live.insert(value);
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

}  // namespace oj
